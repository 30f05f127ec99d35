package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

const (
	// maxAnswerSize is half of what the kubelet keeps, as sidecars take a share.
	maxAnswerSize = 2048
	// MaxBacklog is how many earlier folders one runner uploads, so that its answer can name them all.
	MaxBacklog = 48
	// MaxDetail is the most of an underlying error that is passed on.
	MaxDetail = 300
)

// Answer is how one node's work went.
type Answer struct {
	Version int `json:"v"`
	// Collected counts the files that hold what was asked for.
	Collected int `json:"collected"`
	// Interrupted says that the runner was told to stop. Only the manager knows why.
	Interrupted bool    `json:"interrupted,omitempty"`
	Failures    []Fault `json:"failures,omitempty"`
	Warnings    []Fault `json:"warnings,omitempty"`
	// Uploaded says that the node's folder is whole in the bucket.
	Uploaded bool `json:"uploaded,omitempty"`
	// NoFiles says that the runner left nothing to upload.
	NoFiles bool `json:"noFiles,omitempty"`
	// Backlog holds the FolderID of each earlier folder that the runner uploaded too.
	Backlog []string `json:"backlog,omitempty"`
	// UploadedBytes is the size of the files in all the folders that it uploaded.
	UploadedBytes int64 `json:"bytes,omitempty"`
	// Causes are what the one-node rules found, the deepest first. They do not name their node.
	Causes []v1alpha2.Cause `json:"causes,omitempty"`
	// KnowsCensus is set in answer to work that names the profile Census. A runner from before
	// that profile passes over it in silence, and only this tells the two apart.
	KnowsCensus bool `json:"census,omitempty"`
	// KnowsNodeCPU is the same for the profile NodeCPU.
	KnowsNodeCPU bool `json:"nodeCPU,omitempty"`
}

// Failed returns the answer of a runner that could not begin.
func Failed(reason v1alpha2.Reason, detail string) Answer {
	return Answer{Failures: []Fault{{Reason: reason, Detail: detail}}}
}

// AnswerOf recovers the answer that a manifest was made from.
func AnswerOf(m *artifact.Manifest) Answer {
	return Answer{
		Collected:    m.Collected,
		Interrupted:  m.Outcome == string(v1alpha2.OutcomeCancelled),
		Failures:     faultsOf(m.Errors),
		Warnings:     faultsOf(m.Warnings),
		KnowsCensus:  slices.Contains(m.Request.Profiles, string(v1alpha2.ProfileCensus)) && slices.ContainsFunc(m.Files, isOfCensus),
		KnowsNodeCPU: tellsOfNodeCPU(m),
	}
}

// tellsOfNodeCPU reports whether a manifest has that profile, or says why not.
func tellsOfNodeCPU(m *artifact.Manifest) bool {
	return slices.ContainsFunc(m.Files, func(f artifact.File) bool { return f.Path == artifact.NodeCPUProfile.Pattern }) ||
		slices.ContainsFunc(slices.Concat(m.Errors, m.Warnings), func(p artifact.Problem) bool { return slices.Contains(p.Items, string(v1alpha2.ProfileNodeCPU)) })
}

func isOfCensus(file artifact.File) bool {
	kind, _ := artifact.Identify(file.Path)
	return kind != nil && kind.AskedBy == v1alpha2.ProfileCensus
}

func faultsOf(problems []artifact.Problem) (faults []Fault) {
	for _, p := range problems {
		faults = append(faults, Fault{Reason: v1alpha2.Reason(p.Reason), Daemon: p.Daemon, Items: p.Items, Detail: p.Detail, Setup: p.Setup})
	}
	return faults
}

// Outcome sums the answer up.
func (a Answer) Outcome() v1alpha2.Outcome {
	return NodeResult{Collected: a.Collected, Failed: len(a.Failures) > 0, Cancelled: a.Interrupted}.Outcome()
}

// UploadFault returns why the node's folder is not in the bucket, or nil if the runner gave no reason.
func (a Answer) UploadFault() *Fault {
	if i := slices.IndexFunc(a.Failures, isUploadFault); i >= 0 {
		return &a.Failures[i]
	}
	return nil
}

func isUploadFault(f Fault) bool { return f.Reason == v1alpha2.ReasonUploadFailed }

// Encode returns the termination message. To fit, it trims the causes, then shortens details,
// then drops warnings, then the last failures. The folder keeps all of those. It cannot hold
// a failure to upload, which comes after it, so that one is never dropped.
func (a Answer) Encode() []byte {
	a.Version = Version
	a = a.fitCauses()
	for limit := MaxDetail; ; limit /= 2 {
		a.Failures, a.Warnings = shorten(a.Failures, limit), shorten(a.Warnings, limit)
		data, _ := json.Marshal(a) // Strings and numbers always encode.
		switch dispensable := lastDispensable(a.Failures); {
		case len(data) < maxAnswerSize:
			return data
		case limit > 0:
		case len(a.Warnings) > 0:
			a.Warnings = a.Warnings[:len(a.Warnings)-1]
		case dispensable > 0:
			a.Failures = slices.Delete(a.Failures, dispensable, dispensable+1)
		case len(a.Failures) > 0 && len(a.Failures[0].Items) > 0:
			a.Failures[0].Items = a.Failures[0].Items[:len(a.Failures[0].Items)/2]
		case len(a.Backlog) > 0:
			a.Backlog = a.Backlog[:len(a.Backlog)-1]
		case len(a.Failures) > 0 && len(a.Failures[0].Reason)+len(a.Failures[0].Daemon) > MaxDetail:
			// No runner of ours gives such a name, but a manifest in the bucket can hold anything.
			a.Failures[0] = Fault{Reason: v1alpha2.Reason(excerpt.Of(string(a.Failures[0].Reason), MaxDetail/2))}
		default:
			a.Failures = []Fault{{Reason: v1alpha2.ReasonUploadFailed}} // Nothing else is left.
		}
	}
}

func (a Answer) fits() bool {
	data, _ := json.Marshal(a) // Strings and numbers always encode.
	return len(data) < maxAnswerSize
}

// lastDispensable returns the index of the last failure that is not about the upload, or 0.
func lastDispensable(failures []Fault) int {
	for i, failure := range slices.Backward(failures) {
		if !isUploadFault(failure) {
			return i
		}
	}
	return 0
}

func shorten(faults []Fault, limit int) []Fault {
	faults = slices.Clone(faults)
	for i := range faults {
		faults[i].Detail = excerpt.Of(faults[i].Detail, limit)
		// A path cannot be shortened. Without the setup, the message points to the docs.
		if s := faults[i].Setup; s != nil && len(s.Platform)+len(s.File)+len(s.Change)+len(s.Unit) >= limit {
			faults[i].Setup = nil
		}
	}
	return faults
}

// DecodeAnswer is the inverse of Encode. It reads the message's last line, since
// a runner that cannot write the message ends its log with it instead.
func DecodeAnswer(message string) (*Answer, error) {
	message = strings.TrimSpace(message)
	var a Answer
	if err := json.Unmarshal([]byte(message[strings.LastIndexByte(message, '\n')+1:]), &a); err != nil {
		return nil, fmt.Errorf("not a runner's answer: %w", err)
	}
	if a.Version != Version {
		return nil, fmt.Errorf("the answer has version %d, not %d", a.Version, Version)
	}
	a.Causes = PlainCauses(a.Causes)
	return &a, nil
}

// Detail makes an underlying error fit for a message.
func Detail(text string) string { return excerpt.Of(text, MaxDetail) }
