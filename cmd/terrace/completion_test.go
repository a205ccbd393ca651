package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
)

func TestCompletion_Bash(t *testing.T) {
	t.Parallel()
	const completionScript = `eval "$("$0" completion bash)"; COMP_WORDS=(terrace "$@"); COMP_CWORD=$#; _terrace "$0"; echo "${COMPREPLY[@]}"`
	for input, expected := range map[string]string{
		"vers":          "version",
		"completion ":   "bash zsh fish",
		"completion z":  "zsh",
		"completion --": "--help",
		"version ":      "",
	} {
		args := append([]string{"-c", completionScript, testtools.BuildTerrace(t)}, strings.Split(input, " ")...)
		output, err := exec.CommandContext(t.Context(), "bash", args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Equal(t, expected+"\n", string(output), input)
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), testtools.BuildTerrace(t), "version").Output()
	require.NoError(t, err)
	assert.Regexp(t, `^terrace devel \(go1\.\d+.*, \w+/\w+\)\n$`, string(output))
}
