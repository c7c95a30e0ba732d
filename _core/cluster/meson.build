foreach name : [
  'assignment', 'descent', 'halving', 'medians', 'minibatch', 'seeding', 'survey', 'totals',
]
  kernels += [{'folder': 'cluster', 'name': name, 'hot': true, 'real': true}]
endforeach

# Products of codes are written for vectors of up to 256 bits.
narrow = host_machine.cpu_family() == 'x86_64' ? ['-mno-avx512f'] : []
kernels += [
  {'folder': 'cluster', 'name': 'sketches', 'hot': true, 'c_args': real_flags['_float32'] + narrow},
]
