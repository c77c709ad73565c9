package pql

import "strings"

// binder parses let, select, exists or forall.
func (p *parser) binder() node {
	keyword := p.next()
	switch {
	case keyword.is("let"):
		return p.let(keyword.start)
	case keyword.is("select"):
		return p.generator(opFilter, keyword.start)
	case keyword.is("exists"):
		return p.quantifier(opExists, keyword.start)
	}
	return p.quantifier(opForall, keyword.start)
}

func (p *parser) let(start int32) node {
	name := p.variableName()
	p.expect("=")
	outer := p.inLetValue
	p.inLetValue = true
	bound := p.expr()
	p.inLetValue = outer
	p.expect("in")
	body := p.expr()
	return p.form(opLet, start, variables{name}, bound, body)
}

// generator parses `name from source where condition`.
func (p *parser) generator(o op, start int32) node {
	name := p.variableName()
	p.expect("from")
	args := []node{p.postfix()}
	if p.accept("where") || p.accept(":") {
		args = append(args, p.condition())
	}
	return p.form(o, start, variables{name}, args...)
}

// quantifier nests each further generator in the condition of the one before.
func (p *parser) quantifier(o op, start int32) node {
	n := p.generator(o, start)
	if !p.peek().is(",") || !p.ahead(1).isName() || !p.ahead(2).is("from") {
		return n
	}
	p.next()
	p.nest()
	body := p.quantifier(o, p.peek().start)
	p.depth--
	if len(n.args) > 1 {
		body = p.form(opAnd, n.args[1].start, nil, n.args[1], body)
	}
	return p.form(o, start, n.data, n.args[0], body)
}

// aggregate parses `sum e over generator` as the sum of a selection.
func (p *parser) aggregate() node {
	keyword := p.next()
	method, _ := lookUp(methods, keyword.text)
	each := p.expr()
	if !p.accept("over") {
		if p.peek().kind == faultToken {
			p.unexpected(`"over"`)
		}
		p.failf(keyword.start, `write "list.%s(e)" or "%[1]s e over v from list"`, strings.ToLower(keyword.text))
	}
	selection := p.generator(opFilter, p.peek().start)
	return p.form(method.op, keyword.start, selection.data, selection, each)
}

// elementNames parses the head of a lambda with up to most variables, if one follows.
func (p *parser) elementNames(most int) variables {
	start := p.peek().start
	bare := p.ahead(1).is("=>")
	one := p.peek().is("(") && p.ahead(2).is(")") && p.ahead(3).is("=>")
	two := p.peek().is("(") && p.ahead(2).is(",") && p.ahead(4).is(")") && p.ahead(5).is("=>")
	if !bare && !one && !two {
		return nil
	}
	names := p.lambdaHead()
	if len(names) > most {
		p.failf(start, "only map takes (key, value) =>")
	}
	return names
}

func (p *parser) lambdaHead() variables {
	parenthesized := p.accept("(")
	names := variables{p.variableName()}
	if parenthesized {
		if p.accept(",") {
			names = append(names, p.variableName())
		}
		p.expect(")")
	}
	p.expect("=>")
	return names
}
