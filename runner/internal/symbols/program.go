// Package symbols names the functions at addresses in the kernel and in programs. It keeps only
// the addresses of a program's functions in memory, and reads a name when it is asked for.
package symbols

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"io"
	"slices"
	"sort"
)

const (
	// maxFunctions bounds each of a program's tables.
	maxFunctions = 500_000
	// maxNameSize cuts the names of generic functions, which spell out their types.
	maxNameSize = 256
)

// Function stands for one function of a Kernel or a Program.
type Function uint32

// Program names the functions of an executable or a shared library.
type Program struct {
	file     io.ReaderAt
	segments []elf.ProgHeader
	// goTable is nil unless it is a Go program.
	goTable *goTable
	// others are from the ELF symbol table, in order of address. Their names begin at otherNames in the file.
	others     []elfFunction
	otherNames int64
}

type elfFunction struct {
	address    uint64
	size, name uint32
}

// ReadProgram reads the tables of a file, which must stay open for as long as the Program is used.
func ReadProgram(file io.ReaderAt) (*Program, error) {
	parsed, err := elf.NewFile(file)
	if err != nil {
		return nil, err
	}
	if parsed.Class != elf.ELFCLASS64 {
		return nil, errors.New("it is not a 64-bit program")
	}
	p := &Program{file: file}
	for _, segment := range parsed.Progs {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 {
			p.segments = append(p.segments, segment.ProgHeader)
		}
	}
	if p.goTable, err = readGoTable(parsed, file); err != nil {
		return nil, err
	}
	return p, p.readSymbols(parsed)
}

// readSymbols takes the functions that the Go table lacks. File.Symbols would hold every symbol and name in memory.
func (p *Program) readSymbols(f *elf.File) error {
	table := cmp.Or(f.SectionByType(elf.SHT_SYMTAB), f.SectionByType(elf.SHT_DYNSYM))
	if table == nil || int(table.Link) >= len(f.Sections) {
		return nil
	}
	p.otherNames = int64(f.Sections[table.Link].Offset)
	err := eachEntry(p.file, table, elf.Sym64Size, func(entry []byte) bool {
		// The layout is that of elf.Sym64.
		function := elfFunction{name: f.ByteOrder.Uint32(entry), address: f.ByteOrder.Uint64(entry[8:]), size: uint32(f.ByteOrder.Uint64(entry[16:]))}
		defined := elf.SectionIndex(f.ByteOrder.Uint16(entry[6:])) != elf.SHN_UNDEF
		if elf.ST_TYPE(entry[4]) == elf.STT_FUNC && defined && function.size > 0 && !p.goTable.covers(function.address) {
			p.others = append(p.others, function)
		}
		return len(p.others) < maxFunctions
	})
	slices.SortStableFunc(p.others, func(a, b elfFunction) int { return cmp.Compare(a.address, b.address) })
	return err
}

// eachEntry passes a section's entries to use, until that returns false.
func eachEntry(file io.ReaderAt, section *elf.Section, size int, use func(entry []byte) bool) error {
	entries := bufio.NewReaderSize(io.NewSectionReader(file, int64(section.Offset), int64(section.FileSize)), 64<<10)
	entry := make([]byte, size)
	for range section.FileSize / uint64(size) {
		if _, err := io.ReadFull(entries, entry); err != nil || !use(entry) {
			return err
		}
	}
	return nil
}

// Size is the memory that the tables take, in bytes.
func (p *Program) Size() int { return 16*cap(p.others) + 8*p.goTable.count() }

// Find returns the function at an offset in the file. That is the same wherever the program was loaded.
func (p *Program) Find(offset uint64) (_ Function, found bool) {
	in := slices.IndexFunc(p.segments, func(s elf.ProgHeader) bool { return offset >= s.Off && offset-s.Off < s.Filesz })
	if in < 0 {
		return 0, false
	}
	address := offset - p.segments[in].Off + p.segments[in].Vaddr
	if p.goTable.covers(address) {
		return Function(p.goTable.find(address)), true
	}
	// A stripped library lists only what it exports, so the nearest function before an address need not hold it.
	i := sort.Search(len(p.others), func(i int) bool { return p.others[i].address > address }) - 1
	if i < 0 || address-p.others[i].address >= uint64(p.others[i].size) {
		return 0, false
	}
	return Function(p.goTable.count() + i), true
}

// Name reads the name of a function that Find returned. It is empty if the file cannot be read.
func (p *Program) Name(function Function) string {
	if i := int(function) - p.goTable.count(); i >= 0 {
		return readName(p.file, p.otherNames+int64(p.others[i].name))
	}
	return p.goTable.name(int(function))
}

func readName(file io.ReaderAt, offset int64) string {
	var buffer [maxNameSize]byte
	n, _ := file.ReadAt(buffer[:], offset) // A name can be the last thing in the file.
	name, _, _ := bytes.Cut(buffer[:n], []byte{0})
	return string(name)
}
