package artifact

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// RecordFile is the name of the Record in a run's folder.
const RecordFile = "run.json"

// These have room for 5,000 nodes that all failed in several ways.
const (
	maxRecordSize    = 64 << 20
	maxRecordEntries = 1_000_000
	maxRecordNodes   = 100_000
)

// Record tells a whole run's story, the nodes that left no files included. It is in
// the bucket and in downloads, and not on the nodes.
type Record struct {
	FormatVersion int    `json:"formatVersion"`
	ClusterID     string `json:"clusterID,omitempty"`
	Run           Run    `json:"run"`
	// Spec is the NodeObservabilityRun's.
	Spec     json.RawMessage `json:"spec,omitempty"`
	Started  time.Time       `json:"started,omitzero"`
	Finished time.Time       `json:"finished,omitzero"`
	// Outcome is Running, Succeeded, Partial, Failed or Cancelled. A run whose Run was
	// deleted before its end stays Running.
	Outcome string `json:"outcome"`
	// Errors are those of the run as a whole.
	Errors []Problem    `json:"errors,omitempty"`
	Nodes  []NodeRecord `json:"nodes"`
}

// NodeRecord is how one node's share went.
type NodeRecord struct {
	Name string `json:"name"`
	// Outcome is Pending, Running, Succeeded, Partial, Failed or Cancelled.
	Outcome string `json:"outcome"`
	// StoredOn is the node whose host directory has the files: this one, or its relay.
	StoredOn string `json:"storedOn,omitempty"`
	// Uploaded says that the node's folder is known to be whole in the bucket.
	Uploaded bool      `json:"uploaded"`
	Errors   []Problem `json:"errors,omitempty"`
	Warnings []Problem `json:"warnings,omitempty"`
}

// Encode writes run.json a node at a time, as a large fleet's would take several times
// its size in memory if it were encoded in one piece.
func (r *Record) Encode(w io.Writer) error {
	head := *r
	head.Nodes = []NodeRecord{}
	data, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return err
	}
	// The list of nodes comes last, and is left open. Flush reports a failure of any write.
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s", bytes.TrimSuffix(data, []byte("]\n}")))
	var node bytes.Buffer
	encoder, separator := json.NewEncoder(&node), ""
	encoder.SetIndent("    ", "  ")
	for i := range r.Nodes {
		node.Reset()
		if err := encoder.Encode(&r.Nodes[i]); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n    %s", separator, bytes.TrimSpace(node.Bytes()))
		separator = ","
	}
	fmt.Fprint(out, "\n  ]\n}\n")
	return out.Flush()
}

// ReadRecord decodes a Record. Its node names are as users typed them, so pass each
// through CheckName before it goes into a path.
func ReadRecord(r io.Reader) (*Record, error) {
	var record Record
	err := decode(r, Limits{maxRecordSize, maxRecordEntries}, &record)
	if err = cmp.Or(err, record.checkLists()); err != nil {
		return nil, fmt.Errorf("%s: %w", RecordFile, err)
	}
	return &record, nil
}

func (r *Record) checkLists() error {
	if len(r.Nodes) > maxRecordNodes {
		return fmt.Errorf("it is over the limit of %d nodes", maxRecordNodes)
	}
	longest := len(r.Errors)
	for _, node := range r.Nodes {
		longest = max(longest, len(node.Errors), len(node.Warnings))
	}
	return checkListed("problems", longest)
}
