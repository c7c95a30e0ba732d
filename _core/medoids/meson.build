swap_args = [fused, '-fno-trapping-math']
kernels += [{'folder': 'medoids', 'name': 'swaps', 'hot': true, 'c_args': swap_args}]
