# What YAML or a parameter's type would silently turn into something else.
- name: a placeholder cut from a header beside the request
  flow: |
    params: {n: int}
    nodes:
      a:
        http: {url: shop.example}
        header:
          Authorization: Bearer #{n}
  invalid: '6:29: YAML reads "#{n}" as a comment; put the whole value in quotes'
- name: a placeholder cut from data
  flow: |
    nodes:
      a:
        http:
          url: shop.example
          data:
            lines:
              - Order #{1} shipped
  invalid: '"#{1} shipped" as a comment'
- name: a placeholder after closing quotes
  flow: |
    nodes:
      a:
        http:
          url: "shop.example/" #{1}
  invalid: as a comment
- name: a placeholder on a later line of plain text
  flow: |
    constants:
      text: one
        two #tag for #{n}
    nodes: {a: {body: text}}
  invalid: "3:9: YAML reads"
- name: a placeholder cut between braces
  flow: |
    nodes:
      a:
        http: {url: shop.example, header: {Authorization: Bearer #{n}}}
  invalid: "put text that has #{ in quotes"
- name: an order's number cut from text
  flow: |
    constants:
      text: Order #12 shipped
    nodes: {a: {body: text}}
  invalid: '"#12 shipped" as a comment'
- name: a channel that is all comment
  flow: |
    nodes:
      a:
        http:
          url: shop.example
          data:
            channel: #general
            text: hi
  invalid: '"#general" as a comment'
- name: an item that is all comment
  flow: |
    constants:
      colours:
        - #ff0000
        - blue
    nodes: {a: {body: colours}}
  invalid: '"#ff0000" as a comment'
- name: comments that are comments
  flow: |
    description: Fixes #12
    constants: #values
      a: 1 # see #{n}
      b: two #why
      c: # nothing
      d: "x #{y}"
      e: |
        Order #12
    nodes:
      out:
        body: "[a, b, c, d, e]" #{
  result: [1, two, null, "x #{y}", "Order #12\n"]
- {name: a zip code, flow: "{constants: {zip: 01234}, nodes: {a: {body: zip}}}", invalid: "1:19: YAML reads 01234 as a number; put it in quotes if it is text, or else write 1234"}
- {name: a phone number, flow: "nodes: {a: {http: {url: shop.example, data: {tels: [+4700000000]}}}}", invalid: "+4700000000 as a number"}
- {name: an address in hex, flow: "{constants: {to: 0xAb58}, nodes: {a: {body: to}}}", invalid: "0xAb58 as a number"}
- {name: a commit's hash, flow: "{constants: {sha: 1234e56}, nodes: {a: {body: sha}}}", invalid: "or else write 1234e+56"}
- {name: a zip code as a default, flow: "{params: {zip: {default: 01234}}, nodes: {a: {body: zip}}}", invalid: "01234 as a number"}
- {name: a zip code in a mapping, flow: "nodes: {a: {body: 1}, b: {transform: {apply: {zip: 01234}}, depends: a}}", invalid: "01234 as a number"}
- name: a default whose type says what it is
  flow: "{params: {zip: {type: string, default: 01234}, n: {type: int, default: 010}}, nodes: {a: {body: '[zip, n]'}}}"
  result: ["01234", 10]
- {name: ordinary numbers, flow: "{constants: {n: [0, -0.5, 0.25, 1e3, 10, '007']}, nodes: {a: {body: n}}}", result: [0, -0.5, 0.25, 1000, 10, "007"]}
- {name: a comma in text, flow: "{constants: {text: Hello, world}, nodes: {a: {body: text}}}", invalid: 'the key "world" has no value'}
- {name: a comma in an amount, flow: "nodes: {a: {http: {url: shop.example, data: {amount: 1,500}}}}", invalid: 'the key "500" has no value'}
- name: a wait that outlasts its flow
  flow: "{timeout: 30s, nodes: {paid: {wait: {topic: t}, timeout: 24h}}}"
  invalid: '"paid" could never wait for 24h, since the flow''s timeout of 30s also counts'
- name: a fork of waits that outlasts its flow
  flow: "{timeout: 1h, nodes: {xs: {body: '[1]'}, all: {fork: {node: out}, depends: xs, timeout: 1h}, out: {body: 1, depends: paid}, paid: {wait: {topic: t}}}}"
  invalid: '"all" could never wait for 1h'
- name: a loop whose pause outlasts its flow
  flow: "{timeout: 30s, nodes: {poll: {loop: {node: look, next: result, every: 1m}}, look: {body: 1}}}"
  invalid: '"poll" could never pause for 1m, since the flow''s timeout of 30s'
- name: a wait's key in quotes of its own
  flow: |
    {params: {id: int}, nodes: {paid: {wait: {topic: t, key: '"order"', equals: id}}}}
  invalid: '"order" is text, so all events would have the same one'
- name: the key of cancel_on in quotes of its own
  flow: |
    {params: {id: int}, cancel_on: {topic: t, key: '"order"', equals: id}, nodes: {a: {body: 1}}}
  invalid: '"order" is text, so all events would have the same one'
- {name: a script may have a longer timeout than its flow, flow: "{timeout: 5s, nodes: {a: {body: 1, timeout: 30s}}}", result: 1}
- {name: a wait's timeout without a unit, flow: "nodes: {paid: {wait: {topic: t}, timeout: 3600}}", invalid: "a wait's timeout needs a unit: write 3600ms, 3600s"}
- {name: a lookback in months, flow: "nodes: {paid: {wait: {topic: t, lookback: 1M}}}", invalid: "write 1m for minutes"}
- name: a whole number is an int
  flow: "{engine: python, params: {n: int, m: {type: int, default: 3.0}}, nodes: {a: {body: '[str(n), str(m)]', params: {n: int}}}}"
  params: {n: 2.0}
  result: ["2", "3"]
- {name: a fraction is no int, flow: "{params: {n: int}, nodes: {a: {body: n}}}", params: {n: 2.5}, code: params}
- {name: a float that may be rounded is no int, flow: "{params: {n: int}, nodes: {a: {body: n}}}", params: {n: 1e20}, code: params}
- {name: data without a verb, flow: "nodes: {a: {http: {url: shop.example, data: {n: 1}}}}", invalid: "data needs a verb"}

# Placeholders whose zmb meaning is not that of the node's language.
- {name: cents divided, flow: "{params: {cents: int}, nodes: {a: {http: {url: 'a.test/#{cents / 100}'}}}}", invalid: "1:64: a placeholder is zmb, where / drops the fraction"}
- {name: cents divided in Python, flow: "{engine: python, params: {cents: int}, nodes: {a: {http: {url: 'a.test/#{cents // 100}'}}}}", invalid: // starts a comment}
- {name: a division that is signed, flow: "{params: {n: int}, nodes: {a: {http: {url: 'a.test/#{sha256(secret.K + (n / 2))}'}}}}", invalid: drops the fraction}
- {name: a default with or, flow: "{params: {s: string}, nodes: {a: {http: {url: \"a.test/#{s || 'anon'}\"}}}}", invalid: "x ?? y"}
- {name: a number's default with or, flow: "{params: {o: map}, nodes: {a: {http: {url: 'a.test/#{o.page or 1}'}}}}", invalid: "x ?? y"}
- {name: text as a condition, flow: "{params: {s: string}, nodes: {a: {http: {url: 'a.test/#{s ? 1 : 0}'}}}}", invalid: "!empty(x)"}
- {name: a list negated, flow: "{constants: {xs: [1]}, nodes: {a: {http: {url: 'a.test/#{!xs}'}}}}", invalid: "!empty(x)"}
- {name: a slice, flow: "{params: {s: string}, nodes: {a: {http: {url: 'a.test/#{s[0:2]}'}}}}", invalid: x.substring(from}
- {name: a size with a default, flow: "{params: {o: map}, nodes: {a: {http: {url: 'a.test/#{o.size ?? 0}'}}}}", invalid: "x['size']"}
- {name: a key without quotes, flow: "{params: {id: int}, nodes: {a: {http: {url: 'a.test/#{jstr({id: id})}'}}}}", invalid: "write 'id'"}
- {name: not before a comparison, flow: "{params: {n: int}, nodes: {a: {http: {url: 'a.test/#{not n == 1}'}}}}", invalid: not (a == b)}
- {name: lists added, flow: "{params: {xs: list}, nodes: {a: {http: {url: 'a.test/#{xs + [1]}'}}}}", invalid: as one item}
- {name: a key with a hyphen, flow: "{engine: zmb, params: {o: map}, nodes: {a: {http: {url: 'a.test/#{o.order-id}'}}}}", invalid: "x['order-id']"}

# Other products' placeholders.
- {name: a secret after a dollar, flow: "nodes: {a: {http: {url: a.test, header: {A: 'Bearer ${secret.TOKEN}'}}}}", invalid: "1:53: ${secret.TOKEN} would be sent as it is; a placeholder is written #{secret.TOKEN}"}
- {name: a secret as in a CI file, flow: "nodes: {a: {http: {url: a.test, header: {A: '${{ secrets.TOKEN }}'}}}}", invalid: "written #{secret.TOKEN}"}
- {name: a parameter after a dollar, flow: "{params: {id: int}, nodes: {a: {http: {url: a.test, query: {q: '${id}'}}}}}", invalid: "written #{id}"}
- {name: a node in double braces, flow: "nodes: {a: {http: {url: a.test, verb: post, data: [\"{{ b['id'] }}\"]}, depends: b}, b: {body: 1}}", invalid: "written #{b['id']}"}
- {name: a fork's item in a URL's braces, flow: "nodes: {a: {http: {url: 'a.test/{item.id}'}}, xs: {body: '[]'}, f: {fork: {node: a}, depends: xs}}", invalid: "written #{item.id}"}
- {name: a file's name as a field, flow: "nodes: {a: {http: {url: a.test, verb: post, data: {f: '@_/1.yaml'}}}}", invalid: "#{read('1.yaml')}"}
- {name: a placeholder as a guard, flow: "nodes: {a: {when: '#{s > 5}', body: 1}}", invalid: "leave out #{ and }"}
- {name: a placeholder as a Python guard, flow: "{engine: python, nodes: {a: {when: '#{s > 5}', body: 1}}}", invalid: "this is a comment: #{…} belongs"}

# Scripts.
- {name: a guard that assigns, flow: "nodes: {a: {when: s = 'paid', body: 1}}", invalid: write ==}
- {name: a guard whose operand assigns, flow: "nodes: {a: {when: n > 1 && (s = 'paid'), body: 1}}", invalid: write ==}
- {name: a Python guard that assigns, flow: "{engine: python, nodes: {a: {when: s = 'paid' and n > 1, body: 1}}}", invalid: write ==}
- {name: a zmb guard that assigns, flow: "{engine: zmb, nodes: {a: {when: o.s = 'paid', body: 1}}}", invalid: write ==}
- {name: a jq guard that assigns, flow: '{engine: jq, nodes: {a: {when: .o | .s = "paid", body: 1}}}', invalid: write ==}
- name: a file that is a body and a guard
  flow: "nodes: {a: {body: '@_/s.js'}, b: {when: '@_/s.js', body: 1}}"
  files: {s.js: "// paid?\ns = 'paid'\n"}
  invalid: "s.js:2:1: this guard assigns"
- {name: a guard that keeps what it found, flow: "nodes: {a: {when: 'let m; (m = [1, 2].find(x => x > 1)) && m == 2', body: 1}}", result: 1}
- {name: a body whose assignment has a value, flow: "nodes: {a: {body: total = 2}}", result: 2}
- {name: a last assignment in Python, flow: "{engine: python, nodes: {a: {body: result = 2}}}", invalid: has no value}
- {name: assignments in each branch, flow: "{engine: python, nodes: {a: {body: \"if True: r = 1\\nelse: r = 2\"}}}", invalid: has no value}
- {name: a sum that is never given, flow: "{engine: python, nodes: {a: {body: \"t = 0\\nfor x in [1]: t += x\"}}}", invalid: has no value}
- {name: a function that is never called, flow: "{engine: python, nodes: {a: {body: 'def main(): return 1'}}}", invalid: has no value}
- {name: a last declaration, flow: "nodes: {a: {body: const total = 2}}", invalid: has no value}
- {name: a function after its call, flow: "nodes: {a: {body: 'f(); function f() { return 2 }'}}", result: 2}
- {name: a script that only checks, flow: "{engine: python, nodes: {a: {body: 'for x in [1]: assert x'}}}", result: null}
- {name: an ending that is intended, flow: "nodes: {a: {body: 'const total = 2 // as intended'}}", result: null}
- name: a folded comment
  flow: |
    nodes:
      a:
        body: >
          let n = 1; // start
          n += 1;
          n
  invalid: "5:7: YAML joins this line to the comment"
- name: a folded comment in Python
  flow: |
    engine: python
    nodes:
      a:
        body: >
          # double it
          2 * 2
  invalid: start the script with |
- name: folded lines without a comment between them
  flow: |
    nodes:
      a:
        body: >
          // An address
          // in two parts.

          'https://a.test' + `//
          x` + /* //
          */ '/b' // done
  result: https://a.test// x/b
- {name: a date as a script, flow: "nodes: {a: {when: false, body: 1, otherwise: 2026-03-18}}", invalid: "write '\"2026-03-18\"' for the text"}
- {name: a code as a script, flow: "nodes: {a: {body: '007'}}", invalid: 007 is a script here}
- {name: a date as a mapping, flow: "nodes: {a: {body: 1}, b: {transform: {apply: {due: 2026-03-18}}, depends: a}}", invalid: is a script here}
- {name: a word as a stand-in, flow: "nodes: {a: {when: false, body: 1, otherwise: 'free'}}", invalid: "write '\"free\"' for the text"}
- {name: n/a for a failure, flow: "{engine: python, params: {n: int}, nodes: {b: {body: 1, on_error: n/a}}}", invalid: no variable a}
- name: names and sums as stand-ins
  flow: |
    constants: {free: 0, o: {k: 3}}
    nodes:
      a: {when: false, body: 1, otherwise: free, on_error: error.code}
      b: {when: false, body: 1, otherwise: None, engine: python}
      c: {when: false, body: 1, otherwise: o.k/2, on_error: undefined}
      d: {when: false, body: 1, otherwise: 100-15, on_error: Number.MAX_VALUE}
      out: {body: "[a, b, c, d]", depends: [a, b, c, d]}
  result: [0, null, 1.5, 85]
- {name: an item's field named item, flow: "{engine: zmb, params: {xs: list}, nodes: {a: {body: 'list(xs) as { $.item }'}}}", params: {xs: [{item: tea}]}, code: script, message: "$['item']"}
