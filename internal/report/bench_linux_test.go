package report

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

// variants is how many different nodes a fleet repeats. One of them is an outlier.
const variants = 100

// BenchmarkReport goes from a folder to a page. Each node has the files of a real
// node under load, with a tenth of its stacks made its own.
func BenchmarkReport(b *testing.B) {
	analysis.TuneGC() // As the plugin does.
	originals := writeVariants(b)
	took := map[int][]time.Duration{}
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			dir := b.TempDir()
			for i := range nodes {
				copyNode(b, filepath.Join(originals, "nodes", fmt.Sprint(i%variants)), filepath.Join(dir, "nodes", fmt.Sprintf("worker-%d.example.com", i)))
			}
			var page string
			before, _ := usage(b)
			for b.Loop() {
				report := analyze(b, dir)
				if len(report.Findings) != nodes/variants || len(report.Missing) > 0 {
					b.Fatalf("%d findings and %d gaps, want %d and none", len(report.Findings), len(report.Missing), nodes/variants)
				}
				page = render(b, HTML, report)
			}
			after, peak := usage(b)
			took[nodes] = append(took[nodes], b.Elapsed()/time.Duration(b.N))
			b.ReportMetric((after-before).Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
			b.ReportMetric(float64(len(page))/(1<<20), "page-MiB")
			if peak > 1<<30 || len(page) > 10<<20 {
				b.Errorf("it took %d MiB for a page of %d MiB, want under 1024 and 10", peak>>20, len(page)>>20)
			}
		})
	}
	// The medians are over the rounds of -count. A size that -bench left out has none.
	medians := map[int]time.Duration{}
	for nodes, rounds := range took {
		medians[nodes] = analysis.Median(rounds)
	}
	if small, large := medians[500], medians[5000]; small > 10*time.Second || small > 0 && large > 12*small {
		b.Errorf("500 nodes took %v and 5,000 took %v, want under 10 s and at most 12 times that", small, large)
	}
}

func usage(b *testing.B) (cpu time.Duration, peakBytes int64) {
	var used syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()), used.Maxrss << 10
}

func writeVariants(b *testing.B) string {
	loaded, random := fake.RealNode(b), rand.New(rand.NewPCG(1, 2))
	run := fake.Run{Nodes: map[string]fake.Files{}}
	for variant := range variants {
		files := maps.Clone(loaded)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if strings.HasSuffix(name, ".pprof") {
				files[name] = vary(b, files[name], random, variant == 0 && name == "kubelet-cpu.pprof")
			}
		}
		run.Nodes[fmt.Sprint(variant)] = files
	}
	return run.Write(b)
}

// vary gives some stacks the innermost calls of others, so that a fleet's tree grows as a real one does.
func vary(b *testing.B, data []byte, random *rand.Rand, outlier bool) []byte {
	p, err := profile.ParseData(data)
	must(b, err)
	for _, sample := range p.Sample {
		if other := p.Sample[random.IntN(len(p.Sample))]; random.IntN(10) == 0 {
			sample.Location = slices.Concat(other.Location[:min(len(other.Location), 5)], sample.Location[min(len(sample.Location), 5):])
		}
	}
	if outlier {
		p.Scale(5)
	}
	return fake.Encode(p)
}

// copyNode links a node's files into a new folder. The copy's manifest gets the folder's
// name, as a report skips a second folder of one node.
func copyNode(b *testing.B, from, to string) {
	must(b, fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, name), 0o755)
		case name == artifact.ManifestFile:
			return nil
		}
		return os.Link(filepath.Join(from, name), filepath.Join(to, name))
	}))
	original, err := os.Open(filepath.Join(from, artifact.ManifestFile))
	must(b, err)
	defer original.Close()
	manifest, err := artifact.ReadManifest(original)
	must(b, err)
	manifest.Node = filepath.Base(to)
	fake.WriteFile(b, filepath.Join(to, artifact.ManifestFile), fake.JSON(manifest))
}
