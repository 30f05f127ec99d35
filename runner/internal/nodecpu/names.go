//go:build linux

package nodecpu

import (
	"path"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/symbols"
)

// maxFrames bounds the different functions of a profile.
const maxFrames = 12_000

// frame is a function, or in brackets what stands in for some. It has no address.
type frame struct {
	name string
	// file is the program's path or artifact.KernelMapping, and empty where that is not known.
	file string
}

func (f frame) standsIn() bool { return strings.HasPrefix(f.name, "[") }

type frameID uint16

// The frames that every profile can use.
const (
	// unnamedFrame is code of which not even the file is known, or one function too many.
	unnamedFrame frameID = iota
	// rareFrame stands for the inner frames that were dropped to make room.
	rareFrame
)

// frames gives each frame a number.
type frames struct {
	all []frame
	ids map[frame]frameID
}

func newFrames() *frames {
	return &frames{all: []frame{unnamedFrame: {name: "[unnamed]"}, rareFrame: {name: "[rare stacks]"}}, ids: map[frame]frameID{}}
}

func (fs *frames) id(f frame) frameID {
	id, known := fs.ids[f]
	if !known && len(fs.all) < maxFrames {
		id = frameID(len(fs.all))
		fs.all, fs.ids[f] = append(fs.all, f), id
	}
	return id
}

// namer turns addresses into frames.
type namer struct {
	frames       *frames
	kernel       *symbols.Kernel
	kernelFrames map[symbols.Function]frameID
	programs     *programs
}

func newNamer(kernel *symbols.Kernel, programs *programs) *namer {
	return &namer{frames: newFrames(), kernel: kernel, kernelFrames: map[symbols.Function]frameID{}, programs: programs}
}

// instruction returns an address within the function of a stack's ith entry. A call can be
// the last thing in its function, and then returns to the start of the next.
func instruction(addresses []uint64, i int) uint64 { return addresses[i] - uint64(min(i, 1)) }

// appendOnce is for frames that stand in for functions, of which a run is no more use than one.
func appendOnce(stack []frameID, id frameID) []frameID {
	if len(stack) > 0 && stack[len(stack)-1] == id {
		return stack
	}
	return append(stack, id)
}

func (n *namer) appendKernel(stack []frameID, addresses []uint64) []frameID {
	for i := range addresses {
		function, found := n.kernel.Find(instruction(addresses, i))
		if !found {
			stack = appendOnce(stack, n.frames.id(frame{"[unnamed kernel]", artifact.KernelMapping}))
			continue
		}
		id, known := n.kernelFrames[function]
		if !known {
			id = n.frames.id(frame{n.kernel.Name(function), artifact.KernelMapping})
			n.kernelFrames[function] = id
		}
		stack = append(stack, id)
	}
	return stack
}

func (n *namer) appendUser(stack []frameID, p *process, addresses []uint64) []frameID {
	if len(addresses) > 0 && p.side == ofWorkload && !p.image.isSelfCopy() {
		return append(stack, n.frames.id(frame{name: artifact.WorkloadFrame}))
	}
	for i := range addresses {
		address := instruction(addresses, i)
		m := p.image.at(address)
		if m == nil {
			// Code without frame pointers leads the kernel astray, so the rest is no stack.
			return appendOnce(stack, unnamedFrame)
		}
		if id, named := n.name(p, m, address); named {
			stack = append(stack, id)
		} else {
			stack = appendOnce(stack, id)
		}
	}
	return stack
}

func (n *namer) name(p *process, m *mapping, address uint64) (_ frameID, named bool) {
	program := n.programs.of(p, m)
	switch {
	case m.file.path == "[vdso]":
		return n.frames.id(frame{name: m.file.path}), false
	case program == nil && (p.side != ofHost || m.file.inode == 0):
		return unnamedFrame, false // The path may be a workload's, and is not stored.
	case program != nil && n.programs.tableOf(program) != nil:
		function, found := program.table.Find(address - m.start + m.offset)
		id, known := program.frames[function]
		if found && !known && len(n.frames.all) < maxFrames {
			if name := program.table.Name(function); name != "" {
				id = n.frames.id(frame{name, m.file.path})
			}
			program.frames[function] = id
		}
		if found && id != unnamedFrame {
			return id, true
		}
	}
	return n.frames.id(frame{"[unnamed " + path.Base(m.file.path) + "]", m.file.path}), false
}
