// Spin uses CPU in a function that tests look for. It imports little, so that it builds quickly.
//
//	SPIN_FOR=brief   ends after 20 ms of CPU, and not when it is killed
//	SPIN_EXEC=FILE   first starts that program in its place, as runc does with its copy
//	SPIN_ROOT=DIR    then changes its root, as that copy does
package main

import "syscall"

func main() {
	length, _ := syscall.Getenv("SPIN_FOR")
	if next, set := syscall.Getenv("SPIN_EXEC"); set {
		check(syscall.Unsetenv("SPIN_EXEC"))
		check(syscall.Exec(next, []string{next}, syscall.Environ()))
	}
	if root, set := syscall.Getenv("SPIN_ROOT"); set {
		check(syscall.Chroot(root))
	}
	for began := used(); length != "brief" || used()-began < 20e6; {
		spin()
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func used() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

var sum int

// spin spends part of its time in the kernel.
//
//go:noinline
func spin() {
	for i := range 1000 {
		sum += i
	}
	used()
}
