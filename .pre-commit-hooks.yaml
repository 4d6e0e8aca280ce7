- id: torch2ms-check
  name: torch2ms check
  description: Lint MindSpore code for faults that come from porting it from PyTorch.
  entry: torch2ms check
  language: python
  types_or: [python, jupyter]
  exclude: (^|/)ms_support/
  require_serial: true
