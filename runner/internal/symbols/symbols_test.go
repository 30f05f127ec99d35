//go:build linux

package symbols

import (
	"bytes"
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

func nameAt(p *Program, f *elf.File, address uint64) string {
	code := f.Progs[slices.IndexFunc(f.Progs, func(s *elf.Prog) bool { return s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 })]
	if function, found := p.Find(address - code.Vaddr + code.Off); found {
		return p.Name(function)
	}
	return ""
}

func ownProgram() ([]byte, *elf.File) {
	content := nodetest.Must(os.ReadFile(nodetest.Must(os.Executable())))
	return content, nodetest.Must(elf.NewFile(bytes.NewReader(content)))
}

func TestGoNamesAreThoseOfDebugGosym(t *testing.T) {
	content, f := ownProgram()
	p := nodetest.Must(ReadProgram(bytes.NewReader(content)))
	want := nodetest.Must(gosym.NewTable(nil, gosym.NewLineTable(nodetest.Must(f.Section(".gopclntab").Data()), p.goTable.text)))
	for _, function := range want.Funcs {
		for _, address := range []uint64{function.Entry, function.End - 1} {
			if got := nameAt(p, f, address); got != function.Name[:min(len(function.Name), maxNameSize)] {
				t.Fatalf("%#x is in %q, want %q", address, got, function.Name)
			}
		}
	}
	if f.Type == elf.ET_EXEC {
		NewWithT(t).Expect(nameAt(p, f, uint64(reflect.ValueOf(ReadKernel).Pointer()))).To(HaveSuffix("symbols.ReadKernel"))
	}
}

// It is how the C linker leaves runc with Go 1.25 and older: the table is in the midst of
// other data, and only a relocation says where the code begins.
func TestAGoTableWithNoSectionOfItsOwnIsFound(t *testing.T) {
	g := NewWithT(t)
	content, f := ownProgram()
	text := nodetest.Must(ReadProgram(bytes.NewReader(content))).goTable.text
	table, module := f.Section(".gopclntab"), f.Section(".go.module")
	address, offset := table.Addr+textAt, table.Offset+textAt
	const before = 70_000
	table.Name, table.Offset, table.Addr, table.FileSize = ".data.rel.ro", table.Offset-before, table.Addr-before, table.FileSize+before
	module.Name, module.Type, module.Offset, module.FileSize = ".rela.dyn", elf.SHT_RELA, uint64(len(content)), 2*relocationLen //nolint:misspell // It is ELF's name.
	clear(content[offset:][:8])
	content = nodetest.Must(binary.Append(content, f.ByteOrder, []elf.Rela64{{Off: 8, Addend: 1}, {Off: address, Addend: int64(text)}}))

	found, err := readGoTable(f, bytes.NewReader(content))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(found.text).To(Equal(text))
	g.Expect(found.name(found.count() - 1)).NotTo(BeEmpty())

	module.Type = elf.SHT_PROGBITS
	g.Expect(readGoTable(f, bytes.NewReader(content))).Error().To(MatchError(ContainSubstring("where its Go code begins")))
}

func TestALibraryNamesWhatItExportsAndNoMore(t *testing.T) {
	g := NewWithT(t)
	found, _ := filepath.Glob("/lib/*-linux-gnu/libc.so.6") // The pattern is valid.
	if len(found) == 0 {
		t.Skip("This machine has no glibc in Debian's place.")
	}
	content := nodetest.Must(os.ReadFile(found[0]))
	f, p := nodetest.Must(elf.NewFile(bytes.NewReader(content))), nodetest.Must(ReadProgram(bytes.NewReader(content)))
	all := nodetest.Must(f.DynamicSymbols())
	qsort := all[slices.IndexFunc(all, func(s elf.Symbol) bool { return s.Name == "qsort_r" })]
	g.Expect(nameAt(p, f, qsort.Value+qsort.Size-1)).To(Equal("qsort_r"))
	g.Expect(nameAt(p, f, qsort.Value+qsort.Size)).NotTo(Equal("qsort_r"))
}

func TestADamagedProgramIsAnErrorOrHasWrongNamesButNoPanic(t *testing.T) {
	g := NewWithT(t)
	content, f := ownProgram()
	g.Expect(ReadProgram(strings.NewReader("#!/bin/sh\n"))).Error().To(HaveOccurred())
	g.Expect(ReadProgram(bytes.NewReader(content[:len(content)/2]))).Error().To(HaveOccurred())
	header := content[f.Section(".gopclntab").Offset:][:goHeaderSize]
	for i := range header {
		header[i] ^= 0xff
		g.Expect(func() {
			if p, err := ReadProgram(bytes.NewReader(content)); err == nil {
				nameAt(p, f, f.Entry)
			}
		}).NotTo(Panic(), "byte %d", i)
		header[i] ^= 0xff
	}
}

func TestKernel(t *testing.T) {
	g := NewWithT(t)
	k := nodetest.Must(ReadKernel(strings.NewReader(`0000000000000000 A fixed_percpu_data
ffffffff81000000 T vfs_read
ffffffff810000f0 T __pfx_vfs_write
ffffffff81000100 t vfs_write
ffffffff81003000 T _etext
ffffffff82000000 D jiffies
ffffffffc0005000 t xfs_last	[xfs]
ffffffffc0001000 t nft_do_chain	[nf_tables]
ffffffffc0002100 t nft_last	[nf_tables]
`)))
	for address, want := range map[uint64]string{
		0x10: "", 0xffffffff81000000: "vfs_read", 0xffffffff81002fff: "vfs_write", 0xffffffff81003010: "",
		0xffffffffc0002000: "nft_do_chain", 0xffffffffc0002200: "nft_last", 0xffffffffc0003000: "", 0xffffffffc0009000: "",
	} {
		var got string
		if function, found := k.Find(address); found {
			got = k.Name(function)
		}
		g.Expect(got).To(Equal(want), "%#x", address)
	}
	g.Expect(ReadKernel(strings.NewReader("0000000000000000 T vfs_read\n"))).Error().To(MatchError(ContainSubstring("hides its addresses")))
}
