//go:build !linux

package flink

import "os/exec"

func dieWithParent(*exec.Cmd) {}
