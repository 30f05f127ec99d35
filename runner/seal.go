package runner

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/internal/words"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// sealed is a collection that has ended. Where the disk refused some files, the bucket
// can get more than the node has, and so the answer depends on the upload.
type sealed struct {
	// answer tells of what is on the node.
	answer protocol.Answer
	// refused says that the host directory took no folder, so that nothing was collected.
	refused bool
	// folder and contents are nil unless this runner collected. The folder stays open during the
	// upload, or another runner would take it for backlog and upload the node's manifest, which may list fewer files.
	folder   *hostdir.Folder
	contents *hostdir.Contents
	// ifUploaded is the answer once the contents are in the bucket.
	ifUploaded protocol.Answer
}

func (s sealed) close() {
	if s.folder != nil {
		_ = s.folder.Close() // At worst its room stays set aside, or its upload is repeated.
	}
}

// seal writes the folder's log and manifest, and accounts for what the disk refused.
func (r *runner) seal(folder *hostdir.Folder, tally *collect.Tally, log []byte, span artifact.Interval) sealed {
	onNode, inBucket := tally.Answer(), tally.Answer()
	if unsaved, cause := folder.Unsaved(); len(unsaved) > 0 {
		reason, askedFor := storageReason(cause), slices.ContainsFunc(unsaved, tally.Counts)
		onNode = withProblem(onNode, askedFor, protocol.Fault{Reason: reason, Items: unsaved, Detail: cause.Error()})
		// A long detail would be cut, so name only a few files, and none that was only implied beside those that were asked for.
		named := slices.DeleteFunc(slices.Clone(unsaved), func(name string) bool { return askedFor && !tally.Counts(name) })
		inBucket = withProblem(inBucket, askedFor, protocol.Fault{
			Reason: reason, Detail: fmt.Sprintf("%v; only the bucket has %s", cause, words.SomeOf(named)),
		})
		for _, name := range unsaved {
			if tally.Counts(name) && !folder.OnDisk(name) {
				onNode.Collected--
			}
		}
	}

	if err := folder.Seal(r.manifest(onNode, span), log); err != nil {
		// Nothing on the node vouches for the files, so none of them counts there.
		onNode.Collected = 0
		onNode = withProblem(onNode, true, protocol.Fault{Reason: storageReason(err), Detail: err.Error()})
		inBucket = withProblem(inBucket, true, protocol.Fault{
			Reason: storageReason(err), Detail: fmt.Sprintf("%v; only the bucket has the manifest", err),
		})
	}
	return sealed{answer: onNode, folder: folder, contents: folder.Contents(r.manifest(inBucket, span)), ifUploaded: inBucket}
}

// withProblem adds a fault as the first failure if it cost something that was asked for, and else as a warning.
func withProblem(answer protocol.Answer, askedFor bool, fault protocol.Fault) protocol.Answer {
	list := &answer.Warnings
	if askedFor {
		list = &answer.Failures
	}
	*list = append([]protocol.Fault{fault}, *list...)
	return answer
}
