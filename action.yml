name: dimwise
description: Checks ONNX models, and that each changed one can take the place of the one before.

inputs:
  models:
    description: Files or folders, one on each line.
    default: .
  flags:
    description: Flags for `dimwise check`, one word on each line.
    default: ""
  base:
    description: The commit to compare with. If it is empty, nothing is compared.
    default: ${{ github.event.pull_request.base.sha }}

runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      run: command -v dimwise || pipx install "$GITHUB_ACTION_PATH"
    - name: Check and compare
      shell: bash
      env:
        MODELS: ${{ inputs.models }}
        FLAGS: ${{ inputs.flags }}
        COMMIT: ${{ inputs.base }}
      run: |
        # Each line is one word, whatever spaces or stars it has.
        IFS=$'\r\n'; set -f
        dimwise check $FLAGS -- $MODELS
        [ -n "$COMMIT" ] || exit 0
        git cat-file -e "$COMMIT^{commit}" 2>/dev/null ||
          { git fetch --depth=1 -- origin "$COMMIT"; COMMIT=FETCH_HEAD; }
        git difftool --diff-filter=M --no-prompt --trust-exit-code \
          --extcmd 'case $BASE in *.[oO][nN][nN][xX]) printf "%s:\n" "$BASE";; *) exit 0;; esac; dimwise diff' \
          "$COMMIT" -- $MODELS
