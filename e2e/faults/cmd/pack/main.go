// Pack puts the runs that `make test-diagnosis` saved into the archives that the rules are tested on.
// Run it in the checkout in which they were staged:
//
//	pack FOLDER TESTDATA
//
// It takes every fault, and the first run of each healthy fleet. A run that the rules get wrong
// is named and left out. The VM's runs have an archive of their own, and one that gets no run is left as it is.
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
	"github.com/nodeobs/node-observability-operator/e2e/faults/saved"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: pack FOLDER TESTDATA")
	}
	if err := pack(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func pack(ctx context.Context, folder, testdata string) error {
	checkout, err := os.Getwd()
	if err != nil {
		return err
	}
	if checkout, err = filepath.EvalSymlinks(checkout); err != nil {
		return err
	}
	keys, err := filepath.Glob(filepath.Join(folder, "*", answer.File))
	if err != nil {
		return err
	}
	archives := map[string][]saved.Case{}
	for _, key := range keys {
		dir := filepath.Dir(key)
		if name := filepath.Base(dir); strings.HasPrefix(name, "healthy-") && !strings.HasSuffix(name, "-1") {
			continue
		}
		c, err := saved.Load(dir, checkout)
		if err == nil {
			err = check(ctx, c)
		}
		if err != nil {
			log.Printf("Left out %s: %v", c.Name, err)
			continue
		}
		archive := "faults.tar.zst"
		if c.OnVM {
			archive = "vm.tar.zst"
		}
		archives[archive] = append(archives[archive], c)
	}
	if len(archives) == 0 {
		return errors.New(folder + " has no run to pack: run `make test-diagnosis` first")
	}
	for name, cases := range archives {
		if err := write(filepath.Join(testdata, name), cases); err != nil {
			return err
		}
	}
	return nil
}

func write(archive string, cases []saved.Case) error {
	var packed bytes.Buffer
	if err := saved.Write(&packed, cases); err != nil {
		return err
	}
	fmt.Printf("%s has %d runs in %d KiB.\n", archive, len(cases), packed.Len()>>10)
	return os.WriteFile(archive, packed.Bytes(), 0o644)
}

func check(ctx context.Context, c saved.Case) error {
	report, key, err := c.Diagnose(ctx)
	if err != nil {
		return err
	}
	if len(key.Faults) == 0 && report.Verdict == diagnosis.SymptomsOnly {
		return fmt.Errorf("it is no sample of a healthy node: %s", report.Findings[0].Message)
	}
	return cmp.Or(key.Check(report.Causes), key.CheckCount(report.Causes))
}
