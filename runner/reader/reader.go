// Package reader is the node's side of a download. The plugin starts a pod that
// runs "runner read wait", and runs the other commands in it.
package reader

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// Command returns "read", for a host directory that may be read-only.
func Command(storageDir string) *cobra.Command {
	type action func(dir *hostdir.Dir, args []string, out io.Writer) error
	reading := func(use, short string, args cobra.PositionalArgs, act action) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := hostdir.Open(storageDir, hostdir.Limits{KeepOthers: true})
			if err != nil {
				return err
			}
			defer dir.Close()
			return act(dir, args, cmd.OutOrStdout())
		}}
	}
	read := &cobra.Command{Use: "read", Short: "Hand this node's files to kubectl nodeobs", Hidden: true}
	read.AddCommand(
		&cobra.Command{Use: "wait DURATION", Short: "Keep the pod alive", Args: cobra.ExactArgs(1), RunE: wait},
		reading("shares", "List the nodes' folders, in JSON", cobra.NoArgs, shares),
		reading("survey FOLDER", "List a folder's files, in JSON", cobra.ExactArgs(1), survey),
		reading("files FOLDER NAME...", "Write those of the files that exist, as a tar stream", cobra.MinimumNArgs(2), files),
	)
	return read
}

func wait(cmd *cobra.Command, args []string) error {
	lifetime, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	select {
	case <-cmd.Context().Done():
	case <-time.After(lifetime):
	}
	return nil
}

func shares(dir *hostdir.Dir, _ []string, out io.Writer) error {
	found, err := dir.Shares()
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(found)
}

func survey(dir *hostdir.Dir, args []string, out io.Writer) error {
	if err := artifact.CheckPath(args[0]); err != nil {
		return err
	}
	found, err := dir.Survey(args[0])
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return json.NewEncoder(out).Encode(found)
}

func files(dir *hostdir.Dir, args []string, out io.Writer) error {
	folder, archive := args[0], tar.NewWriter(out)
	var failed error
	for _, name := range args[1:] {
		if err := send(archive, dir, folder, name); !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	return errors.Join(failed, archive.Close())
}

func send(archive *tar.Writer, dir *hostdir.Dir, folder, name string) error {
	if err := artifact.CheckPath(folder + "/" + name); err != nil {
		return err
	}
	file, err := dir.OpenFile(folder + "/" + name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, info.Size())
	return err
}
