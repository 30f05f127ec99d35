package symbols

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sort"
	"strconv"
)

const (
	// maxKernelFunctions bounds the table at about 16 MiB.
	maxKernelFunctions = 400_000
	// nameBlockSize is that of the blocks that hold the names. One buffer would be copied each time that it grew.
	nameBlockSize = 64 << 10
	smallestPage  = 4 << 10
)

// Kernel names the kernel's functions. The zero Kernel names none.
type Kernel struct {
	functions []kernelFunction
	names     [][]byte
}

type kernelFunction struct {
	address             uint64
	block, offset, size uint16
	// module is 0 for the kernel proper.
	module uint16
}

// ReadKernel reads /proc/kallsyms.
func ReadKernel(kallsyms io.Reader) (*Kernel, error) {
	k, modules := &Kernel{}, map[string]uint16{"": 0}
	lines := bufio.NewScanner(kallsyms)
	lines.Buffer(make([]byte, nameBlockSize/2), nameBlockSize/2)
	for lines.Scan() {
		// A line is like "ffffffffc0a01000 t nft_do_chain\t[nf_tables]".
		hex, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		if len(rest) < 3 || !slices.Contains([]byte("tTwW"), rest[0]) {
			continue
		}
		name, module, _ := bytes.Cut(rest[2:], []byte("\t"))
		address, err := strconv.ParseUint(string(hex), 16, 64)
		if err != nil || address == 0 || isPadding(name) {
			continue
		}
		if len(k.functions) == maxKernelFunctions {
			return nil, errors.New("the kernel lists too many functions")
		}
		if _, known := modules[string(module)]; !known {
			modules[string(module)] = uint16(len(modules))
		}
		if string(name) == "_etext" || string(name) == "_einittext" {
			name = nil // What follows these has no name.
		}
		k.add(address, name, modules[string(module)])
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if len(k.functions) == 0 {
		return nil, errors.New("the kernel hides its addresses, as with kernel.kptr_restrict=2")
	}
	slices.SortStableFunc(k.functions, func(a, b kernelFunction) int { return cmp.Compare(a.address, b.address) })
	return k, nil
}

// isPadding recognises the symbols before each function, which can be half of all, and the marks of arm64's assembler.
func isPadding(name []byte) bool {
	return bytes.HasPrefix(name, []byte("__pfx_")) || bytes.HasPrefix(name, []byte("__cfi_")) || bytes.HasPrefix(name, []byte("$"))
}

func (k *Kernel) add(address uint64, name []byte, module uint16) {
	if len(k.names) == 0 || len(k.names[len(k.names)-1])+len(name) >= nameBlockSize {
		k.names = append(k.names, make([]byte, 0, nameBlockSize))
	}
	block := len(k.names) - 1
	k.functions = append(k.functions, kernelFunction{address, uint16(block), uint16(len(k.names[block])), uint16(len(name)), module})
	k.names[block] = append(k.names[block], name...)
}

// Find returns the function at an address.
func (k *Kernel) Find(address uint64) (_ Function, found bool) {
	i := sort.Search(len(k.functions), func(i int) bool { return k.functions[i].address > address }) - 1
	if i < 0 {
		return 0, false
	}
	// The list gives no sizes. After a module's last function there may be code that was loaded later, in pages of its own.
	f := k.functions[i]
	last := i+1 == len(k.functions) || k.functions[i+1].module != f.module
	return Function(i), f.size > 0 && (!last || address/smallestPage == f.address/smallestPage)
}

// Name returns the name of a function that Find returned.
func (k *Kernel) Name(function Function) string {
	f := k.functions[function]
	return string(k.names[f.block][f.offset:][:f.size])
}
