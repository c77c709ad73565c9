slots: 64
retry_interval: 200ms
max_retry_count: 30
events: runs
params: {story: int}
nodes:
  ask: {http: {connection: mock, url: /ask, verb: post, data: {story: "#{story}"}}}
  reply: {wait: {topic: replies, match: kind = "reply", key: story, equals: story}, depends: [ask]}
  thank: {http: {connection: mock, url: /thank, verb: post, data: {story: "#{reply.story}"}}, depends: [reply]}
