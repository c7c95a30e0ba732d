kernels += [
  {'folder': 'metrics', 'name': 'chance', 'hot': false, 'c_args': ['-ffp-contract=off']},
  {'folder': 'metrics', 'name': 'errors', 'hot': true, 'c_args': ['-ffp-contract=off']},
  {'folder': 'metrics', 'name': 'cohesion', 'hot': true},
]
