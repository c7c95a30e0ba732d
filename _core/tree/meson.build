# Without fused multiply-adds, every CPU level rounds alike and so grows the same tree.
exact = ['-ffp-contract=off', '-fno-trapping-math']
kernels += [
  {'folder': 'tree', 'name': 'encoder', 'hot': true, 'c_args': exact},
  {'folder': 'tree', 'name': 'explainer', 'hot': true, 'c_args': exact},
  {'folder': 'tree', 'name': 'grower', 'hot': true, 'c_args': exact},
  {'folder': 'tree', 'name': 'intervals', 'hot': false, 'c_args': exact},
  {'folder': 'tree', 'name': 'multiway', 'hot': true, 'c_args': exact},
  {'folder': 'tree', 'name': 'packing', 'hot': false, 'c_args': exact},
  {'folder': 'tree', 'name': 'predictor', 'hot': true, 'c_args': exact},
  {'folder': 'tree', 'name': 'pruning', 'hot': false, 'c_args': exact},
  {'folder': 'tree', 'name': 'sampling', 'hot': false, 'c_args': exact},
  {'folder': 'tree', 'name': 'soundness', 'hot': false, 'c_args': exact},
  {'folder': 'tree', 'name': 'structure', 'hot': false, 'c_args': exact},
]
