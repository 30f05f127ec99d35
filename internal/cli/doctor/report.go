package doctor

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// Name is a link's.
type Name string

// The links, in the order of the chain.
const (
	Cluster   Name = "cluster"
	OLM       Name = "olm"
	CRDs      Name = "crds"
	Manager   Name = "manager"
	RBAC      Name = "rbac"
	Admission Name = "admission"
	Settings  Name = "settings"
	Bucket    Name = "bucket"
	Teammates Name = "teammates"
	Triggers  Name = "triggers"
	Leftovers Name = "leftovers"
	Nodes     Name = "nodes"
)

// Status is what a check found.
type Status string

const (
	// NotReached is a link beyond the break.
	NotReached Status = "NotReached"
	// Skipped is a link that this installation does not have, or that was not asked for.
	Skipped Status = "Skipped"
	// OK was checked, and works.
	OK Status = "OK"
	// Warning does not keep a Run from succeeding.
	Warning Status = "Warning"
	// NotChecked is neither passed nor broken: the caller lacks a right, or no answer came.
	NotChecked Status = "NotChecked"
	// Broken keeps Runs from succeeding, or lets those who should only read the bucket change it.
	Broken Status = "Broken"
)

func (s Status) gravity() int {
	return slices.Index([]Status{NotReached, Skipped, OK, Warning, NotChecked, Broken}, s)
}

// Report is the result of a walk along the chain.
type Report struct {
	// Status is the gravest of the links'.
	Status Status `json:"status"`
	// BrokenAt is the link to mend.
	BrokenAt Name    `json:"brokenAt,omitempty"`
	Links    []*Link `json:"links"`
}

// Link is one part of the installation.
type Link struct {
	Name Name `json:"name"`
	// Status is that of the gravest finding, which comes last.
	Status Status `json:"status"`
	// CausedBy is the later link whose fault shows here.
	CausedBy Name       `json:"causedBy,omitempty"`
	Findings []*Finding `json:"findings,omitempty"`
}

// Finding is one thing that a check saw. Each of its texts is a single line.
type Finding struct {
	Status Status `json:"status"`
	// Reason is set where the operator gave one.
	Reason  v1alpha2.Reason `json:"reason,omitempty"`
	Message string          `json:"message"`
	Nodes   []string        `json:"nodes,omitempty"`
	// Fix says what to do, or what Commands do.
	Fix string `json:"fix,omitempty"`
	// Commands are for a POSIX shell.
	Commands []string `json:"commands,omitempty"`

	// symptom says that a later link may be the cause, and afterwards is what to run
	// once that is mended.
	symptom    bool
	afterwards []string
	// explains are the earlier links in which this fault shows.
	explains []Name
}

// maxText bounds a message or a fix, in bytes.
const maxText = 1500

// sentence makes one printable line, with no URL's password in it.
func sentence(format string, args ...any) string {
	return excerpt.Of(fmt.Sprintf(format, args...), maxText)
}

// quote fits another program's words into a sentence.
func quote(text string) string { return strings.TrimRight(sentence("%s", text), ".") }

// because ends a clause with another program's words, if there are any.
func because(text string) string {
	if text = quote(text); text == "" {
		return ""
	}
	return ": " + text
}

func (l *Link) add(status Status, format string, args ...any) *Finding {
	f := &Finding{Status: status, Message: sentence(format, args...)}
	l.Findings = append(l.Findings, f)
	return f
}

// denial is in the API server's answer to a caller who lacks a right.
var denial = regexp.MustCompile(`cannot (\w+) resource "([^"]+)"`)

// couldNotCheck records, once, an error that says nothing of the installation.
func (l *Link) couldNotCheck(err error) {
	message, fix := sentence("The check failed: %s.", quote(err.Error())), ""
	if right := lackedRight(err); right != "" {
		message = sentence("You may not %s.", right)
	} else if errors.Is(err, context.DeadlineExceeded) {
		message, fix = "No answer came in time.", "Try again, or raise --timeout."
	}
	if !slices.ContainsFunc(l.Findings, func(f *Finding) bool { return f.Message == message }) {
		l.add(NotChecked, "%s", message).fix(fix)
	}
}

// lackedRight is like "get secrets", or empty for another kind of error.
func lackedRight(err error) string {
	if !apierrors.IsForbidden(err) {
		return ""
	}
	if match := denial.FindStringSubmatch(err.Error()); match != nil {
		return match[1] + " " + match[2]
	}
	return ""
}

// seal orders the findings, and takes the link's status from them.
func (l *Link) seal() {
	slices.SortStableFunc(l.Findings, func(a, b *Finding) int { return a.Status.gravity() - b.Status.gravity() })
	l.Status = l.Findings[len(l.Findings)-1].Status
}

func (f *Finding) fix(advice string, commands ...string) *Finding {
	f.Fix, f.Commands = sentence("%s", advice), commands
	return f
}

func (f *Finding) mayBeSymptom(afterwards ...string) *Finding {
	f.symptom, f.afterwards = true, afterwards
	return f
}

func (f *Finding) showsIn(links ...Name) *Finding {
	f.explains = links
	return f
}
