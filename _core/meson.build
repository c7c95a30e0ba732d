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
else
  # x86-64's baseline cannot fuse multiply-adds, and kernels that are built only once rely on that.
  # A kernel's own flags come later, and win.
  level_flags = {'baseline': ['-ffp-contract=off']}
endif

levels = []
foreach level : get_option('simd_levels')
  levels += level in level_flags ? level : []
endforeach
assert(levels.length() > 0, 'Only x86-64 has levels above baseline. Add baseline to simd_levels.')

# clang-cl ignores a flag in GCC's spelling unless it comes with this prefix.
compiler = meson.get_compiler('c')
flag_prefix = compiler.get_id() == 'clang-cl' ? '/clang:' : ''
assert(
  compiler.get_id() != 'msvc',
  'MSVC has no vector types. Install Visual Studio\'s Clang tools, and set CC=clang-cl.',
)

# Given 'fast', Clang fuses a sum's first terms one way in one copy of a loop and another way in the
# next, so bits would depend on how rows are shared out. GCC 12 fuses nothing without it.
fused = compiler.get_id() == 'gcc' ? '-ffp-contract=fast' : '-ffp-contract=on'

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
  '_float32': ['-DREAL_BITS=32', fused],
  '_float64': ['-DREAL_BITS=64', fused],
}

# Each folder lists its kernels: a name, whether it is hot, whether it is written on `real`, and any
# compiler flags of its own.
kernels = [
  {'folder': '.', 'name': 'cpu', 'hot': false, 'c_args': ['-DLEVELS="' + ' '.join(levels) + '"']},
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
    foreach level : kernel['hot'] ? levels : ['baseline']
      name = kernel['name'] + suffix + (kernel['hot'] ? '_' + level : '')
      flags = []
      foreach flag : c_args + level_flags[level] + type_flags + kernel.get('c_args', [])
        flags += flag.startswith('-D') ? flag : flag_prefix + flag
      endforeach
      py.extension_module(
        name,
        kernel['folder'] / kernel['name'] + '.pyx',
        cython_args: cython_args + ['--module-name', package.replace('/', '.') + '.' + name],
        c_args: flags,
        include_directories: headers,
        subdir: package,
        install: true,
      )
    endforeach
  endforeach
endforeach
