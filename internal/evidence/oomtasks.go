package evidence

import (
	"slices"
	"strconv"
	"strings"
)

// OOMTask is a process in the table that the kernel logs before an OOM kill.
type OOMTask struct {
	KernelTask
	// Share is the part of the machine's memory that it had resident.
	Share float64
	// ScoreAdjustment is its oom_score_adj.
	ScoreAdjustment int
}

// oomTable reads that table, and keeps its largest process. The columns differ between kernels, so it goes by their headings.
type oomTable struct {
	// pages is the machine's memory. Only a kill for the whole machine's sake logs that.
	pages    int64
	headings []string
	largest  OOMTask
}

func (t *oomTable) read(line string) {
	if pages, is := strings.CutSuffix(line, " pages RAM"); is {
		*t = oomTable{pages: digits(pages)}
		return
	}
	pid, rest, is := strings.Cut(line, "]")
	if t.pages <= 0 || !is || !strings.HasPrefix(pid, "[") {
		return
	}
	pid, cells := strings.TrimSpace(pid[1:]), strings.Fields(rest)
	if pid == "pid" {
		t.headings = cells
		return
	}
	rss, adjustment := slices.Index(t.headings, "rss"), slices.Index(t.headings, "oom_score_adj")
	if rss < 0 || adjustment < rss || adjustment+1 >= len(cells) {
		return
	}
	task := OOMTask{
		KernelTask: KernelTask{Name: strings.Join(cells[adjustment+1:], " "), ID: int(digits(pid))},
		Share:      float64(digits(cells[rss])) / float64(t.pages),
	}
	var err error
	if task.ScoreAdjustment, err = strconv.Atoi(cells[adjustment]); err == nil && task.Share > t.largest.Share {
		t.largest = task
	}
}
