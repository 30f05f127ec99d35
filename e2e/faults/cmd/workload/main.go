// Workload misbehaves in the ways that a shell script cannot. The faults run it in pods and on
// nodes of the dev cluster, under the names of ordinary programs:
//
//	workload [-exit] BEHAVIOUR [ARGUMENT...]
//
// It prints "ready" once the behaviour shows, and keeps it up for ten minutes at most.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"slices"
	"strconv"
	"time"
)

const lifetime = 10 * time.Minute

// A behaviour returns once it shows. It may leave goroutines that keep it up.
type behaviour func() error

var behaviours = map[string]behaviour{
	"spin":          spin,
	"serve":         func() error { return serve(amount()) },
	"memory":        func() error { return holdMemory(amount()) },
	"threads":       func() error { return leakThreads(amount()) },
	"descriptors":   func() error { return leakDescriptors(amount()) },
	"inotify":       func() error { return leakInotify(amount()) },
	"watches":       func() error { return leakWatches(amount(), flag.Arg(2)) },
	"datagrams":     func() error { return sendDatagrams(flag.Arg(1)) },
	"mounts":        func() error { return leakMounts(amount(), flag.Arg(2)) },
	"deleted-file":  func() error { return holdDeletedFile(amount(), flag.Arg(2)) },
	"hold-lock":     func() error { return holdLock(flag.Arg(1)) },
	"vet-file":      func() error { return vetFile(flag.Arg(1)) },
	"connections":   func() error { return leakConnections(amount(), flag.Arg(2)) },
	"csi-driver":    func() error { return serveCSI(flag.Arg(1), flag.Arg(2), flag.Arg(3)) },
	"scrape":        func() error { return scrape(flag.Arg(1)) },
	"poll-runtime":  func() error { return pollRuntime(flag.Arg(1)) },
	"trickle-image": func() error { return trickleImage(flag.Arg(1)) },
	"dead-fuse":     func() error { return mountDeadFUSE(flag.Arg(1)) },
}

func main() {
	exit := flag.Bool("exit", false, "exit as soon as the behaviour shows")
	flag.Parse()
	behave, known := behaviours[flag.Arg(0)]
	if !known {
		log.Fatalf("%q is not one of %v", flag.Arg(0), slices.Sorted(maps.Keys(behaviours)))
	}
	if err := behave(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	if !*exit {
		time.Sleep(lifetime)
	}
}

// amount returns the first argument of the behaviour, which must be a positive number.
func amount() int {
	n, err := strconv.Atoi(flag.Arg(1))
	if err != nil || n <= 0 {
		log.Fatalf("%s needs a positive number, not %q", flag.Arg(0), flag.Arg(1))
	}
	return n
}
