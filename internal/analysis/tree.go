package analysis

import (
	"cmp"
	"slices"
)

const (
	// maxFlameFrames keeps a page small whatever the fleet's size. A screen shows fewer.
	maxFlameFrames = 3000
	// residue is what rounding leaves where a profile was taken out of a sum.
	residue = 1e-6
	// fewChildren are found sooner by looking at each than in a map. Nearly all frames have no more.
	fewChildren = 16
)

// Frame is a function in a tree of calls, with the total of the stacks that pass through it.
type Frame struct {
	Name  string
	Value float64
	// Base is what Value is compared with, in a Comparison.
	Base     float64
	Children []*Frame

	// byName holds the children after the first few.
	byName map[string]*Frame
}

func (f *Frame) child(name string) *Frame {
	for _, child := range f.Children[:min(len(f.Children), fewChildren)] {
		if child.Name == name {
			return child
		}
	}
	if child := f.byName[name]; child != nil {
		return child
	}
	child := &Frame{Name: name}
	if len(f.Children) == fewChildren {
		f.byName = map[string]*Frame{}
	}
	if f.byName != nil {
		f.byName[name] = child
	}
	f.Children = append(f.Children, child)
	return child
}

// add enters a stack, whose innermost function comes first. It returns how many frames are new.
func (f *Frame) add(functions []string, value float64) (added int) {
	f.Value += value
	for _, name := range slices.Backward(functions) {
		had := len(f.Children)
		child := f.child(name)
		added += len(f.Children) - had
		f = child
		f.Value += value
	}
	return added
}

// overlay adds other's values, times asValue, to f's Values and, times asBase, to its Bases.
func (f *Frame) overlay(other *Frame, asValue, asBase float64) {
	f.Value += other.Value * asValue
	f.Base += other.Value * asBase
	for _, child := range other.Children {
		if child.Value > residue {
			f.child(child.Name).overlay(child, asValue, asBase)
		}
	}
}

func (f *Frame) weight() float64 { return f.Value + f.Base }

// pruned returns a copy with only the heaviest frames, in the order of their names.
// What is left out still counts in its caller.
func (f *Frame) pruned() *Frame { return f.heaviest(maxFlameFrames) }

func (f *Frame) heaviest(frames int) *Frame {
	var weights []float64
	var collect func(*Frame)
	collect = func(frame *Frame) {
		weights = append(weights, frame.weight())
		for _, child := range frame.Children {
			collect(child)
		}
	}
	collect(f)
	if len(weights) <= frames {
		return f.above(0)
	}
	slices.Sort(weights)
	return f.above(weights[len(weights)-frames-1])
}

func (f *Frame) above(weight float64) *Frame {
	kept := &Frame{Name: f.Name, Value: f.Value, Base: f.Base}
	for _, child := range f.Children {
		if child.weight() > weight {
			kept.Children = append(kept.Children, child.above(weight))
		}
	}
	slices.SortFunc(kept.Children, func(a, b *Frame) int { return cmp.Compare(a.Name, b.Name) })
	return kept
}

// Sites divides the value among the innermost functions outside the standard library, the largest first.
func (b Breakdown) Sites() []Share { return ranked(b.Flame.byFunction(true)) }

// byFunction credits each stack to its innermost function or, with bySite, to what SiteOf returns.
func (f *Frame) byFunction(bySite bool) map[string]Share {
	shares := map[string]Share{}
	var visit func(frame *Frame, owner string)
	visit = func(frame *Frame, owner string) {
		if !bySite || owner == "" || !inStandardLibrary(frame.Name) {
			owner = frame.Name
		}
		share := shares[owner]
		share.Value += frame.Value
		share.Base += frame.Base
		for _, child := range frame.Children {
			share.Value -= child.Value
			share.Base -= child.Base
		}
		shares[owner] = share
		for _, child := range frame.Children {
			visit(child, owner)
		}
	}
	for _, outermost := range f.Children {
		visit(outermost, "")
	}
	return shares
}
