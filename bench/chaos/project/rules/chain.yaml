topic: pollen.lifecycle
match: type = "run.succeeded" and workflow = "calls"
run: {workflow: tell, params: {step: '"chain"', story: params.story}}
