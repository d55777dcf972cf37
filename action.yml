name: ampverify gate
description: Test whether a solver implements Approximate Message Passing correctly.

inputs:
  target:
    description: The solver, as package.module:name or path/file.py:name.
    default: ""
  python:
    description: The interpreter that runs the target. Your package must be installed in it.
    default: python
  command:
    description: A program in any language, to judge instead of a target.
    default: ""
  arguments:
    description: Further options of `ampverify gate`, quoted as in a POSIX shell. No shell runs.
    default: ""
  working-directory:
    description: The directory in which the gate runs. The other paths are relative to it.
    default: .
  output-directory:
    description: The directory that receives gate.json, gate.xml and gate.html.
    default: .ampverify

outputs:
  verdict:
    description: One of pass, fail, inconclusive and error. The step succeeds only on pass.
    value: ${{ steps.gate.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Set up Python for ampverify
      id: interpreter
      uses: actions/setup-python@v7
      with:
        python-version: "3.15"
        update-environment: false # the job keeps its PATH, and so its own `python`

    - name: Run the gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs are passed as variables, because the shell would execute an interpolated one.
      env:
        AMPVERIFY_INTERPRETER: ${{ steps.interpreter.outputs.python-path }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_OUTPUT_DIRECTORY: ${{ inputs.output-directory }}
      run: |
        "$AMPVERIFY_INTERPRETER" -I "$GITHUB_ACTION_PATH/action/run_gate.py"
