//go:build linux

package podusage

import "github.com/nodeobs/node-observability-operator/internal/artifact/census"

// MachineReading is the kernel's account of the whole machine at one moment, for those who follow it outside a [Watch].
type MachineReading struct{ counters machine }

// ReadMachine reads a /proc.
func ReadMachine(proc string) MachineReading { return MachineReading{readMachine(proc)} }

// Since returns what happened between an earlier reading and r.
func (r MachineReading) Since(earlier MachineReading) census.Machine {
	return r.counters.since(earlier.counters)
}
