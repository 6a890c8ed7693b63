//go:build unix

package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// process is a running holdfast, which is killed when the test ends.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	pipe   io.ReadCloser
	stdout *bufio.Reader
	stderr strings.Builder
}

func start(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	return startProgram(t, dir, "holdfast", args...)
}

func startProgram(t *testing.T, dir, program string, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), generous)
	p := &process{t: t, cmd: exec.CommandContext(ctx, program, args...)}
	p.cmd.Dir, p.cmd.Stderr = dir, &p.stderr
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	p.pipe, err = p.cmd.StdoutPipe()
	require.NoError(t, err)
	p.stdout = bufio.NewReader(p.pipe)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait() // It may have been waited for.
	})
	return p
}

func (p *process) line() string {
	p.t.Helper()
	line, err := p.stdout.ReadString('\n')
	if err != nil {
		require.FailNow(p.t, "it printed no line", "%+v", p.wait())
	}
	return strings.TrimSuffix(line, "\n")
}

// wait does not read the output, so a process that is stuck on it stays so.
func (p *process) wait() outcome {
	_ = p.cmd.Wait() // The status says it all.
	return outcome{status: p.cmd.ProcessState.ExitCode(), stderr: p.stderr.String()}
}

func (p *process) signal(signal os.Signal) outcome {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(signal))
	return p.wait()
}

// feed returns once the process has read most of a megabyte, since no pipe holds it.
func (p *process) feed() {
	p.t.Helper()
	_, err := p.stdin.Write(make([]byte, 1<<20))
	require.NoError(p.t, err)
}
