- id: dimwise-check
  name: dimwise check
  description: Fails if an ONNX model has a shape error.
  language: python
  entry: dimwise check
  files: (?i)\.onnx$
  require_serial: true

- id: dimwise-diff
  name: dimwise diff
  description: Fails unless each changed ONNX model can take the place of the committed one.
  language: python
  entry: >-
    git difftool --cached --diff-filter=M --no-prompt --trust-exit-code
    --extcmd 'printf "%s:\n" "$BASE"; dimwise diff' --
  files: (?i)\.onnx$
  require_serial: true
