foreach name : [
  'assignment', 'descent', 'halving', 'medians', 'minibatch', 'seeding', 'survey', 'totals',
]
  kernels += [{'folder': 'cluster', 'name': name, 'hot': true, 'real': true}]
endforeach
kernels += [
  {'folder': 'cluster', 'name': 'sketches', 'hot': true, 'c_args': real_flags['_float32']},
]
