package flink

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// process is a JVM. A nil one was never started.
type process struct {
	command *exec.Cmd
	exited  chan struct{}
}

func (c *Cluster) start(name, mainClass string) *process {
	c.tb.Helper()
	log, err := os.OpenFile(filepath.Join(c.dir, name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(c.tb, err)
	defer log.Close()
	command := exec.Command("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true",
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
		"-Djava.io.tmpdir="+filepath.Join(c.dir, "tmp"),
		"-Dlog4j.configurationFile="+filepath.Join(c.dir, "log4j2.properties"),
		"-cp", c.classPath, mainClass, "--configDir", c.dir)
	command.Env = append(os.Environ(), "LC_ALL=C.UTF-8") // For directory names outside ASCII.
	command.Stdout, command.Stderr = log, log
	dieWithParent(command)
	require.NoError(c.tb, command.Start(), `cannot run Java, run "make tools"`)
	p := &process{command: command, exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // The log says why it ended.
		close(p.exited)
	}()
	return p
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	if p.running() {
		_ = p.command.Process.Kill() // Fails only if it has just ended.
		<-p.exited
	}
}

func (p *process) terminate() {
	if p.running() && p.command.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.exited:
		case <-time.After(time.Minute):
		}
	}
	p.kill()
}
