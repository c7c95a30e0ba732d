kernels += [
  {'folder': 'sequence', 'name': 'edits', 'hot': true, 'c_args': ['-fno-strict-aliasing', '-ffp-contract=off']},
  {'folder': 'sequence', 'name': 'grid', 'hot': true, 'c_args': ['-DREAL_BITS=64', fused]},
]
