kernels += [
  {'folder': 'density', 'name': 'cells', 'hot': true, 'c_args': ['-fno-trapping-math']},
  {'folder': 'density', 'name': 'curve', 'hot': false},
  {'folder': 'density', 'name': 'leaves', 'hot': true, 'real': true},
  {'folder': 'density', 'name': 'reachability', 'hot': true, 'c_args': ['-DREAL_BITS=64', fused]},
  {'folder': 'density', 'name': 'steep', 'hot': false},
  {'folder': 'density', 'name': 'tally', 'hot': false},
]
