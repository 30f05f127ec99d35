package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/grace"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

// uploadGrace is how long an upload goes on after the runner is told to stop. With
// the closing readings, it fits in protocol.StopGrace.
const uploadGrace = 15 * time.Second

// noteLead is how long before the manager's deadline a runner notes its start.
const noteLead = 3 * time.Second

// uploader copies sealed folders from the host directory to their buckets.
type uploader struct {
	a   *protocol.Assignment
	env Environment
	dir *hostdir.Dir
	log *slog.Logger
	// cleared are the earlier folders that it has uploaded.
	cleared []string
	// sent is the size of the files in every folder that it has uploaded.
	sent int64
}

func newUploader(a *protocol.Assignment, env Environment, dir *hostdir.Dir) *uploader {
	return &uploader{a: a, env: env, dir: dir, log: slog.New(slog.NewTextHandler(env.Log, nil))}
}

// makeRoom uploads what earlier runners left, if that has crowded the directory. Otherwise
// it can wait until this runner's own folder is delivered.
func (u *uploader) makeRoom(ctx context.Context) {
	if folders, _ := u.dir.Backlog(); folders.Size() >= backlogLimit(u.a) {
		u.clearBacklog(ctx, protocol.BacklogTimeout)
	}
}

// deliver uploads the assignment's folder and closes it, and then uploads what earlier runners left.
func (u *uploader) deliver(ctx context.Context, own sealed) protocol.Answer {
	uploading, cancel := grace.Period(ctx, uploadGrace)
	defer cancel()
	answer, err := u.uploadOwn(uploading, own)
	switch {
	case err == nil:
		answer.Uploaded = true
		u.clearBacklog(ctx, protocol.UploadTimeout)
	case errors.Is(err, hostdir.ErrNoFiles) && !u.a.UploadOnly:
		// The answer already says why. If that is a lack of room, this makes some for the next run.
		answer.NoFiles = true
		u.clearBacklog(ctx, protocol.UploadTimeout)
	default:
		answer.NoFiles = errors.Is(err, hostdir.ErrNoFiles)
		answer.Failures = append(answer.Failures, protocol.Fault{Reason: v1alpha2.ReasonUploadFailed, Detail: err.Error()})
	}
	answer.Backlog, answer.UploadedBytes = u.cleared, u.sent
	return answer
}

// uploadOwn uploads the assignment's folder, and returns the answer that then holds.
func (u *uploader) uploadOwn(ctx context.Context, own sealed) (protocol.Answer, error) {
	defer own.close()
	if own.folder == nil {
		return own.answer, u.retryThroughOutage(ctx, func(ctx context.Context) error { return u.uploadFolder(ctx, u.a.Folder()) })
	}
	if err := u.retryThroughOutage(ctx, func(ctx context.Context) error { return u.upload(ctx, own.contents) }); err != nil {
		return own.answer, err
	}
	own.folder.MarkUploaded()
	return own.ifUploaded, nil
}

// noteStartInTime leaves a note in the bucket if the runner is still at work just before
// the manager's deadline for the pod's start. The manager looks for it before it takes a
// kubelet's silence to mean that the pod never started. Most runs have ended by then.
func (u *uploader) noteStartInTime(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	if u.a.NotAfter.IsZero() {
		return stop
	}
	go func() {
		if wait.Sleep(ctx, time.Until(u.a.NotAfter.Add(-noteLead))) != nil {
			return
		}
		store, err := u.open(ctx, protocol.DestinationOf(u.a.Storage.S3))
		if err == nil {
			defer store.Close()
			err = store.NoteStart(ctx, u.a.Folder(), u.a.Host())
		}
		if err != nil && ctx.Err() == nil {
			u.log.Warn("Cannot note the start in the bucket", "error", err)
		}
	}()
	return stop
}

// retryThroughOutage repeats an upload through an outage, but not after a refusal.
func (u *uploader) retryThroughOutage(ctx context.Context, upload func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, protocol.UploadTimeout)
	defer cancel()
	var giveUp time.Time
	for pause := 500 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		err := upload(ctx)
		if giveUp.IsZero() {
			giveUp = time.Now().Add(u.env.tuning.bucketOutage)
		}
		if !bucket.Transient(err) || time.Now().After(giveUp) {
			return err
		}
		u.log.Warn("The upload failed; trying again", "error", err)
		if wait.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// clearBacklog tries each earlier folder once, beginning none after protocol.BacklogTimeout
// and going on with none after limit. Their failures are not this run's.
func (u *uploader) clearBacklog(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	folders, err := u.dir.Backlog()
	if err != nil {
		u.log.Warn("Cannot list what awaits upload", "error", err)
	}
	began := time.Now()
	// The newest go first, so that old ones whose bucket is gone cannot use up the time.
	for _, folder := range slices.Backward(folders) {
		if len(u.cleared) == protocol.MaxBacklog || time.Since(began) > protocol.BacklogTimeout || ctx.Err() != nil {
			return
		}
		attempt, cancel := context.WithTimeout(ctx, backlogTimeout(folder.Size))
		if err := u.uploadFolder(attempt, folder.Path); err != nil {
			u.log.Warn("An earlier run is still not uploaded", "folder", folder.Path, "error", err)
		} else {
			u.cleared = append(u.cleared, protocol.FolderID(folder.Path))
		}
		cancel()
	}
}

// backlogTimeout lets a large folder through at 1 MiB/s, and gives a store that hangs little time.
func backlogTimeout(size int64) time.Duration {
	return protocol.BacklogTimeout + time.Duration(size>>20)*time.Second
}

// uploadFolder makes one attempt to upload what another runner left.
func (u *uploader) uploadFolder(ctx context.Context, folder string) error {
	contents, err := u.dir.AwaitContents(ctx, folder)
	if errors.Is(err, hostdir.ErrNoFiles) {
		_ = u.dir.Release(folder) // It may have no record either.
	}
	if err != nil || u.dir.MoreInBucket(folder) {
		return err
	}
	if err := u.upload(ctx, contents); err != nil {
		return err
	}
	if err := u.dir.Release(folder); err != nil {
		u.log.Warn("Cannot record the upload, so it will be repeated", "error", err)
	}
	return nil
}

// upload makes one attempt, to the destination in the manifest.
func (u *uploader) upload(ctx context.Context, contents *hostdir.Contents) error {
	folder, manifest := contents.Folder, contents.Manifest
	if manifest.Upload == nil {
		return errors.New("the folder's manifest names no bucket")
	}
	store, err := u.open(ctx, *manifest.Upload)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.Upload(ctx, folder, manifest, contents.Open); err != nil {
		return err
	}
	for _, file := range manifest.Files {
		u.sent += file.Size
	}
	u.log.Info("Uploaded", "to", bucket.URL(*manifest.Upload, folder))
	return nil
}

// open reads the volumes afresh each time, as the kubelet may update them.
func (u *uploader) open(ctx context.Context, destination artifact.Destination) (*bucket.Bucket, error) {
	s3 := u.a.Storage.S3
	store, err := bucket.Connect(ctx, destination, bucket.Access{
		Objects:          bucket.Volumes{bucket.Secret: u.env.BucketKeysDir, bucket.ConfigMap: u.env.BucketCADir},
		WorkloadIdentity: s3.WorkloadIdentity, Secret: s3.NodeSecret(), CAConfigMap: s3.CAConfigMap,
	})
	if fault, ok := errors.AsType[*bucket.ObjectError](err); ok {
		return nil, fmt.Errorf("the %s %s is missing, or in it %w", fault.Kind, fault.Name, err)
	}
	return store, err
}
