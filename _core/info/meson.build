kernels += [
  {'folder': 'info', 'name': 'counting', 'hot': false, 'c_args': ['-ffp-contract=off']},
  {'folder': 'info', 'name': 'neighbors', 'hot': true},
  {'folder': 'info', 'name': 'numbering', 'hot': true, 'c_args': ['-fno-trapping-math']},
  {'folder': 'info', 'name': 'shares', 'hot': true, 'c_args': ['-DREAL_BITS=64', '-fno-trapping-math']},
]
