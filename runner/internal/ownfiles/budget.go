package ownfiles

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// class is kinds of file that take about the same memory for each of their bytes.
type class struct {
	kinds []*artifact.Kind
	// parsing is needed only while the file is parsed, and kept until the rules are done.
	parsing, kept float64
	// packed says that the factors apply to the file's size once unpacked.
	packed bool
}

// classes are in the order in which they get memory: the census names most culprits, and a
// profile few. A kind that is not here, such as a trace or a script's output, is read by no
// rule that names a cause. The node's CPU profile only adds to a cause's evidence, which a status lacks.
var classes = []class{
	{kinds: []*artifact.Kind{
		artifact.Facts, artifact.CensusPods, artifact.CensusProcesses, artifact.CensusTables, artifact.CensusFileSystems,
		artifact.CensusWorkloads, artifact.CensusCluster, artifact.CensusLogs,
	}, parsing: 3, kept: 4},
	{kinds: []*artifact.Kind{artifact.KubeletMetrics}, parsing: 2, kept: 0.25},
	{kinds: []*artifact.Kind{artifact.RunnerLog, artifact.BlockedTasks, artifact.Threads}, parsing: 1, kept: 2},
	{kinds: []*artifact.Kind{artifact.Stacks}, parsing: 2, kept: 0.5},
	{kinds: []*artifact.Kind{artifact.CPUProfile, artifact.GoroutineProfile}, parsing: 6, kept: 10, packed: true},
	{kinds: []*artifact.Kind{artifact.HeapProfile, artifact.AllocsProfile, artifact.BlockProfile, artifact.MutexProfile}, parsing: 6, kept: 10, packed: true},
	{kinds: []*artifact.Kind{artifact.KernelLog, artifact.Journal}, parsing: 1, kept: 1.5},
}

// choose returns the sizes of the files that fit in memory together, and the names of those
// that do not. Files are parsed one at a time, so only the largest need for that counts.
func choose(contents *hostdir.Contents, memory int64) (sizes map[string]int64, skipped []string) {
	smallestFirst := slices.SortedStableFunc(slices.Values(contents.Manifest.Files), func(a, b artifact.File) int { return cmp.Compare(a.Size, b.Size) })
	byKind := map[*artifact.Kind][]artifact.File{}
	for _, f := range smallestFirst {
		kind, _ := artifact.Identify(f.Path)
		byKind[kind] = append(byKind[kind], f)
	}

	sizes = map[string]int64{}
	var parsing, kept float64
	for _, c := range classes {
		for _, kind := range c.kinds {
			for _, f := range byKind[kind] {
				size := float64(f.Size)
				if c.packed {
					size = max(size, float64(unpackedSize(contents, f)))
				}
				if max(parsing, c.parsing*size)+kept+c.kept*size > float64(memory) {
					skipped = append(skipped, f.Path)
					continue
				}
				parsing, kept, sizes[f.Path] = max(parsing, c.parsing*size), kept+c.kept*size, f.Size
			}
		}
	}
	return sizes, skipped
}

// unpackedSize reads the last four bytes of a gzip file, which hold that. It is 0 for a file
// that cannot be read, and which the rules then cannot read either.
func unpackedSize(contents *hostdir.Contents, f artifact.File) uint32 {
	content, err := contents.Open(f.Path)
	if err != nil {
		return 0
	}
	defer content.Close()
	var trailer [4]byte
	if n, _ := content.ReadAt(trailer[:], f.Size-int64(len(trailer))); n < len(trailer) {
		return 0
	}
	return binary.LittleEndian.Uint32(trailer[:])
}
