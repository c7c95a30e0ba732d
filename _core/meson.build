cython_args = [
  '--shared=bitgrove._core._cyutility',
  '-I' + meson.current_source_dir(),
  '-Xlanguage_level=3,boundscheck=False,wraparound=False,initializedcheck=False,cdivision=True',
  '-Xauto_pickle=False',
]
if get_option('bounds_checks')
  cython_args += '-Xboundscheck=True,initializedcheck=True'
endif
headers = include_directories('.')
c_args = ['-fno-math-errno']

level_flags = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  level_flags += {
    'avx2': ['-march=x86-64-v3'],
    'avx512': ['-march=x86-64-v4', '-mprefer-vector-width=512'],
  }
endif

# Cython's memoryview support, compiled once instead of into every kernel.
py.extension_module(
  '_cyutility',
  custom_target(
    output: '_cyutility.c',
    command: [py, '-m', 'cython', '-3', '--generate-shared=@OUTPUT@'],
  ),
  subdir: 'bitgrove/_core',
  install: true,
)

# A kernel written on `real` (distance/real.pxd) is built for each of these, as NAME_float32 and so on.
real_flags = {
  '_float32': ['-DREAL_BITS=32', '-ffp-contract=fast'],
  '_float64': ['-DREAL_BITS=64', '-ffp-contract=fast'],
}

# Each folder lists its kernels: a name, whether it is hot, whether it is written on `real`, and any
# compiler flags of its own.
kernels = [
  {'folder': '.', 'name': 'cpu', 'hot': false},
  {'folder': '.', 'name': 'crew', 'hot': false},
]
subdir('cluster')
subdir('density')
subdir('distance')
subdir('forest')
subdir('graph')
subdir('grid')
subdir('hierarchy')
subdir('info')
subdir('input')
subdir('margins')
subdir('medoids')
subdir('metrics')
subdir('mixed')
subdir('models')
subdir('neighbors')
subdir('sequence')
subdir('summaries')
subdir('text')
subdir('tree')

foreach kernel : kernels
  package = kernel['folder'] == '.' ? 'bitgrove/_core' : 'bitgrove/_core' / kernel['folder']
  foreach suffix, type_flags : kernel.get('real', false) ? real_flags : {'': []}
    foreach level : kernel['hot'] ? get_option('simd_levels') : ['baseline']
      if level in level_flags
        name = kernel['name'] + suffix + (kernel['hot'] ? '_' + level : '')
        py.extension_module(
          name,
          kernel['folder'] / kernel['name'] + '.pyx',
          cython_args: cython_args + ['--module-name', package.replace('/', '.') + '.' + name],
          c_args: c_args + level_flags[level] + type_flags + kernel.get('c_args', []),
          include_directories: headers,
          subdir: package,
          install: true,
        )
      endif
    endforeach
  endforeach
endforeach
