kernels += [
  {'folder': 'summaries', 'name': 'features', 'hot': true, 'c_args': ['-DREAL_BITS=64', '-ffp-contract=off']},
  {'folder': 'summaries', 'name': 'profiles', 'hot': false},
  {'folder': 'summaries', 'name': 'representatives', 'hot': true, 'c_args': ['-DREAL_BITS=64']},
  {'folder': 'summaries', 'name': 'subgraphs', 'hot': false},
]
