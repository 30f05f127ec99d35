//go:build linux

package nodecpu

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	// maxStacks and maxStackFrames, which is for all of them together, bound the memory that writing the profile takes.
	maxStacks, maxStackFrames = 10_000, 200_000
	// maxNamesInPod keeps a pod that makes up names from using all of maxOwners.
	maxOwners, maxNamesInPod = 4000, 100
	// otherProcesses is the label of those beyond these bounds.
	otherProcesses = "[other]"
)

// owner is whose a sample is.
type owner struct {
	process, podUID string
	daemon          artifact.Daemon
}

// stackKey is an owner's index and a stack's frames, two bytes each.
type stackKey string

func appendKey(key []byte, owner uint16, stack ...frameID) []byte {
	key = binary.LittleEndian.AppendUint16(key, owner)
	for _, id := range stack {
		key = binary.LittleEndian.AppendUint16(key, uint16(id))
	}
	return key
}

func (k stackKey) at(i int) uint16 { return uint16(k[2*i]) | uint16(k[2*i+1])<<8 }
func (k stackKey) owner() uint16   { return k.at(0) }
func (k stackKey) depth() int      { return len(k)/2 - 1 }

func (k stackKey) frames() iter.Seq[frameID] {
	return func(yield func(frameID) bool) {
		for i := 1; i <= k.depth(); i++ {
			if !yield(frameID(k.at(i))) {
				return
			}
		}
	}
}

// counts has the number of samples of each owner and stack. When it is full, the rarest stacks
// lose their inner frames. No sample is dropped, so each owner's total stays exact.
type counts struct {
	owners     []owner
	ownerIDs   map[owner]uint16
	namesInPod map[string]int

	stacks map[stackKey]int64
	frames int
	// rare has the samples of whose stacks nothing is left, by owner.
	rare map[uint16]int64
	key  []byte
}

func newCounts() *counts {
	return &counts{ownerIDs: map[owner]uint16{}, namesInPod: map[string]int{}, stacks: map[stackKey]int64{}, rare: map[uint16]int64{}}
}

// add counts one sample, and returns the owner that it was counted for.
func (c *counts) add(who owner, stack []frameID) owner {
	if len(stack) == 0 {
		stack = []frameID{unnamedFrame}
	}
	id := c.idOf(who)
	c.key = appendKey(c.key[:0], id, stack...)
	if (len(c.stacks) >= maxStacks || c.frames+len(stack) > maxStackFrames) && c.stacks[stackKey(c.key)] == 0 {
		c.makeRoom()
	}
	c.addKey(stackKey(c.key), 1)
	return c.owners[id]
}

func (c *counts) addKey(key stackKey, count int64) {
	if c.stacks[key] == 0 {
		c.frames += key.depth()
	}
	c.stacks[key] += count
}

func (c *counts) idOf(who owner) uint16 {
	if id, known := c.ownerIDs[who]; known {
		return id
	}
	// The last quarter of the room is for pods as a whole, which say more than their processes' names.
	if who.daemon == "" && (len(c.owners) >= maxOwners*3/4 || who.podUID != "" && c.namesInPod[who.podUID] >= maxNamesInPod) {
		who.process = otherProcesses
		if _, known := c.ownerIDs[who]; !known && len(c.owners) >= maxOwners {
			who.podUID = ""
		}
		if id, known := c.ownerIDs[who]; known {
			return id
		}
	} else if who.daemon != "" && len(c.owners) >= maxOwners {
		who = owner{process: string(who.daemon), daemon: who.daemon}
	}
	if _, known := c.ownerIDs[who]; !known {
		c.ownerIDs[who], c.owners = uint16(len(c.owners)), append(c.owners, who)
		c.namesInPod[who.podUID]++
	}
	return c.ownerIDs[who]
}

// makeRoom frees a quarter of the room, so that a stack that becomes common late in the window still gets a place.
func (c *counts) makeRoom() {
	for len(c.stacks) > maxStacks*3/4 || c.frames > maxStackFrames*3/4 {
		c.shortenRarest()
	}
}

// shortenRarest leaves the rarest quarter of the stacks only their outer half. That says what the work was for, and many share it.
func (c *counts) shortenRarest() {
	sorted := slices.Sorted(maps.Values(c.stacks))
	left := len(sorted)/4 + 1
	limit := sorted[left-1]
	atLimit := left - slices.Index(sorted, limit)
	shortened := make(map[stackKey]int64, left)
	for key, count := range c.stacks {
		if count > limit || count == limit && atLimit == 0 {
			continue
		}
		if count == limit {
			atLimit--
		}
		if kept := (key.depth() - 1) / 2; kept > 0 {
			shortened[stackKey(appendKey(nil, key.owner(), rareFrame))+key[len(key)-2*kept:]] += count
		} else {
			c.rare[key.owner()] += count
		}
		c.frames -= key.depth()
		delete(c.stacks, key)
	}
	for key, count := range shortened {
		c.addKey(key, count)
	}
}

// all returns each stack with its count, in an order that does not vary.
func (c *counts) all() iter.Seq2[stackKey, int64] {
	return func(yield func(stackKey, int64) bool) {
		for _, key := range slices.Sorted(maps.Keys(c.stacks)) {
			if !yield(key, c.stacks[key]) {
				return
			}
		}
		for _, owner := range slices.Sorted(maps.Keys(c.rare)) {
			if !yield(stackKey(appendKey(nil, owner, rareFrame)), c.rare[owner]) {
				return
			}
		}
	}
}
