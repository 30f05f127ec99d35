package main

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOLMCanReadWhatAStrictUmaskWrote(t *testing.T) {
	g := NewWithT(t)
	defer syscall.Umask(syscall.Umask(0o077))
	for _, dir := range []string{
		filepath.Join(packaged(t, testImage, "bundle"), "bundle"),
		filepath.Join(packaged(t, testImage, "catalog", "--bundle-image=example.test/bundle:1"), "catalog"),
	} {
		g.Expect(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				g.Expect(info.Mode().String()).To(BeElementOf("drwxr-xr-x", "-rw-r--r--"), path)
			}
			return err
		})).To(Succeed())
	}
}
