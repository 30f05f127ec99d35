// Command rusage runs a command, and then prints its peak RSS in KiB and its CPU seconds.
// It stands in for busybox's time, some versions of which give four times the RSS.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: rusage COMMAND...")
	}
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	ended := cmd.ProcessState
	fmt.Println("rusage", ended.SysUsage().(*syscall.Rusage).Maxrss, (ended.UserTime() + ended.SystemTime()).Seconds())
}
