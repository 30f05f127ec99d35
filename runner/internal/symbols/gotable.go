package symbols

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sort"
)

// The layout of the runtime's pcHeader and moduledata in a 64-bit program, since Go 1.18.
const (
	go118Magic, go120Magic = 0xfffffff0, 0xfffffff1

	goHeaderSize  = 72
	countAt       = 8
	textAt        = 24
	namesAt       = 32
	functionsAt   = 64
	moduleTextAt  = 176
	goEntrySize   = 8
	nameInFuncAt  = 4
	relocationLen = 24
)

// goTable is the table of functions that a Go program needs for its own stack traces, and so keeps
// when it is stripped. The package debug/gosym reads the same, but takes tens of MiB for a kubelet's.
// A nil goTable has no functions.
type goTable struct {
	file  io.ReaderAt
	order binary.ByteOrder
	// text is the address from which the entries count.
	text uint64
	// entries has each function's start and the offset of its details, and then the end of the last function.
	entries []byte
	// names and functions are offsets in the file.
	names, functions int64
}

// readGoTable returns nil for a program that has no table of a known layout.
func readGoTable(f *elf.File, file io.ReaderAt) (*goTable, error) {
	section, offset, err := findGoTable(f, file)
	if section == nil {
		return nil, err
	}
	start, header := int64(section.Offset)+offset, make([]byte, goHeaderSize)
	if _, err := file.ReadAt(header, start); err != nil {
		return nil, err
	}
	if !isGoHeader(header, f.ByteOrder, section.FileSize-uint64(offset)) {
		return nil, nil
	}
	t := &goTable{
		file: file, order: f.ByteOrder, entries: make([]byte, f.ByteOrder.Uint64(header[countAt:])*goEntrySize+4),
		names: start + int64(f.ByteOrder.Uint64(header[namesAt:])), functions: start + int64(f.ByteOrder.Uint64(header[functionsAt:])),
	}
	if _, err := file.ReadAt(t.entries, t.functions); err != nil {
		return nil, err
	}
	// With cgo, the Go code does not begin where .text does. Since Go 1.26 only the module's data says where.
	if module := f.Section(".go.module"); module != nil {
		t.text, err = readPointer(f, file, module, moduleTextAt)
	} else {
		t.text, err = readPointer(f, file, section, offset+textAt)
	}
	inCode := slices.ContainsFunc(f.Progs, func(s *elf.Prog) bool {
		return s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 && t.text >= s.Vaddr && t.start(t.count()) <= s.Vaddr+s.Memsz
	})
	if err != nil || t.text == 0 || !inCode {
		return nil, cmp.Or(err, errors.New("it does not say where its Go code begins"))
	}
	return t, nil
}

// findGoTable returns the section that holds the table, or nil, and where in that it is.
func findGoTable(f *elf.File, file io.ReaderAt) (_ *elf.Section, offset int64, _ error) {
	if own := cmp.Or(f.Section(".gopclntab"), f.Section(".data.rel.ro.gopclntab")); own != nil {
		return own, 0, nil
	}
	// Before Go 1.26, the C linker merged the table of a position-independent program, such as runc, with other data.
	merged := f.Section(".data.rel.ro")
	if merged == nil || f.Section(".go.buildinfo") == nil {
		return nil, 0, nil
	}
	const step, alignment = 64 << 10, 8
	piece := make([]byte, step+goHeaderSize)
	for ; uint64(offset) < merged.FileSize; offset += step {
		n, err := file.ReadAt(piece, int64(merged.Offset)+offset)
		for i := 0; i+goHeaderSize <= n && uint64(offset)+uint64(i) < merged.FileSize; i += alignment {
			if isGoHeader(piece[i:], f.ByteOrder, merged.FileSize-uint64(offset)-uint64(i)) {
				return merged, offset + int64(i), nil
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
	}
	return nil, 0, nil
}

// isGoHeader reports whether bytes begin a table that fits in so much room.
func isGoHeader(header []byte, order binary.ByteOrder, room uint64) bool {
	if magic := order.Uint32(header); magic != go118Magic && magic != go120Magic || header[4] != 0 || header[5] != 0 || header[7] != 8 {
		return false
	}
	count, names, functions := order.Uint64(header[countAt:]), order.Uint64(header[namesAt:]), order.Uint64(header[functionsAt:])
	return count > 0 && count <= maxFunctions && names >= goHeaderSize && names < functions && functions < room && count*goEntrySize < room-functions
}

// readPointer returns an address that is stored in a section. In a position-independent program
// some linkers leave it 0, and put it only in the relocation that the loader applies.
func readPointer(f *elf.File, file io.ReaderAt, section *elf.Section, offset int64) (pointer uint64, err error) {
	var stored [8]byte
	if _, err := file.ReadAt(stored[:], int64(section.Offset)+offset); err != nil {
		return 0, err
	}
	pointer = f.ByteOrder.Uint64(stored[:])
	for _, relocations := range f.Sections {
		if relocations.Type != elf.SHT_RELA || pointer != 0 || err != nil { //nolint:misspell // It is ELF's name.
			continue
		}
		err = eachEntry(file, relocations, relocationLen, func(entry []byte) bool {
			// The layout is that of elf.Rela64.
			if f.ByteOrder.Uint64(entry) == section.Addr+uint64(offset) {
				pointer = f.ByteOrder.Uint64(entry[16:])
			}
			return pointer == 0
		})
	}
	return pointer, err
}

func (t *goTable) count() int {
	if t == nil {
		return 0
	}
	return len(t.entries) / goEntrySize
}

func (t *goTable) start(i int) uint64 {
	return t.text + uint64(t.order.Uint32(t.entries[i*goEntrySize:]))
}

func (t *goTable) covers(address uint64) bool {
	return t != nil && address >= t.start(0) && address < t.start(t.count())
}

// find returns the index of the function at an address that the table covers.
func (t *goTable) find(address uint64) int {
	return sort.Search(t.count()-1, func(i int) bool { return t.start(i+1) > address })
}

func (t *goTable) name(i int) string {
	var name [4]byte
	if _, err := t.file.ReadAt(name[:], t.functions+int64(t.order.Uint32(t.entries[i*goEntrySize+4:]))+nameInFuncAt); err != nil {
		return ""
	}
	return readName(t.file, t.names+int64(t.order.Uint32(name[:])))
}
