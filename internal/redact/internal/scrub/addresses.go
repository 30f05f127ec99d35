package scrub

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// addresses has the stand-ins of IP and MAC addresses. An address that was only learned has an empty one.
type addresses struct {
	standIns map[string]string
	// The IP stand-ins are from ranges that are reserved, and the MAC ones are locally administered.
	lastV4, lastV6 netip.Addr
	macs           int
}

func newAddresses() addresses {
	return addresses{standIns: map[string]string{}, lastV4: netip.MustParseAddr("240.0.0.0"), lastV6: netip.MustParseAddr("2001:db8::")}
}

var cloudMetadata = netip.MustParseAddr("169.254.169.254")

// ip keeps, as it was written, a netmask and an address that is the same everywhere.
func (s *Scrubber) ip(address netip.Addr, written string) string {
	address = address.Unmap().WithZone("")
	if address.IsLoopback() || address.IsUnspecified() || address.IsLinkLocalMulticast() && address.Is4() || address == cloudMetadata || address.Is4() && address.As4()[0] == 255 {
		written, _, _ = strings.Cut(written, "%")
		return written
	}
	last := &s.addresses.lastV6
	if address.Is4() {
		last = &s.addresses.lastV4
	}
	return s.address(IP, address.String(), func() string {
		*last = last.Next()
		return last.String()
	})
}

func (s *Scrubber) mac(written string) string {
	address := strings.ReplaceAll(fold(written), "-", ":")
	if strings.Trim(address, "0:") == "" || strings.Trim(address, "f:") == "" {
		return written
	}
	return s.address(MAC, address, func() string {
		s.addresses.macs++
		return fmt.Sprintf("02:00:00:%02x:%02x:%02x", byte(s.addresses.macs>>16), byte(s.addresses.macs>>8), byte(s.addresses.macs))
	})
}

// address never returns one that the run has.
func (s *Scrubber) address(class Class, address string, next func() string) string {
	standIn := s.addresses.standIns[address]
	if s.settled && standIn == "" {
		for inRun := true; inRun; {
			standIn = next()
			_, inRun = s.addresses.standIns[standIn]
		}
		s.addToKey(standIn, class, address)
	}
	s.addresses.standIns[address] = standIn
	return standIn
}

// The functions below return the length of what a text begins with, or 0.

// ipv4Length also takes a private address with dashes, as in the names that clouds give their machines.
func ipv4Length(text string) int {
	length := runLength(text, isDigit)
	if length == 0 || length > 3 || length == len(text) {
		return 0
	}
	separator := text[length]
	if separator != '.' && (separator != '-' || !slices.Contains([]string{"10", "100", "172", "192"}, text[:length])) {
		return 0
	}
	for range 3 {
		if length == len(text) || text[length] != separator {
			return 0
		}
		length += 1 + runLength(text[length+1:], isDigit)
	}
	if _, err := netip.ParseAddr(strings.ReplaceAll(text[:length], "-", ".")); err != nil {
		return 0
	}
	return length
}

// ipv6Length tries ever shorter ends, as a port or a sentence's punctuation may follow.
func ipv6Length(text string) int {
	const longest = len("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255")
	run := text[:runLength(text[:min(len(text), longest+1)], func(c byte) bool { return isHexDigit(c) || c == ':' || c == '.' })]
	if !strings.Contains(run, "::") && strings.Count(run, ":") < 6 {
		return 0
	}
	for end := len(run); end > 2; end-- {
		if end < len(text) && isWordByte(text[end]) {
			continue
		}
		if address, err := netip.ParseAddr(run[:end]); err == nil && address.Is6() {
			return end
		}
	}
	return 0
}

// macLength also takes longer addresses, such as InfiniBand's, and the two that a firewall logs in a row.
func macLength(text string) int {
	const groups = 6
	if runLength(text, isHexDigit) != 2 || len(text) == 2 || text[2] != ':' && text[2] != '-' {
		return 0
	}
	length := 2
	for length < len(text) && text[length] == text[2] && runLength(text[length+1:], isHexDigit) == 2 {
		length += 3
	}
	if length < 3*groups-1 {
		return 0
	}
	return length
}

var (
	// hostEndings end nothing but a host's name.
	hostEndings = strings.Fields("com net org io edu gov internal local localdomain svc corp lan intra intranet arpa example test invalid")
	// wordEndings are common words that are also much used as domains. Others, such as target and network, more often end a file's name.
	wordEndings = strings.Fields("app cloud dev global group info services systems world")
	// fileEndings are also countries' domains.
	fileEndings = strings.Fields("so sh py md rs pl cc ko")
)

// hostLength goes by the name's last label, or the one before a file's extension.
func hostLength(text string) int {
	run := strings.TrimRight(text[:runLength(text, func(c byte) bool { return isWordByte(c) || c == '-' || c == '.' })], ".-")
	dot := strings.LastIndexByte(run, '.')
	if dot < 0 || strings.HasPrefix(run, "io.") { // containerd's plugins are named like io.containerd.internal.v1.
		return 0
	}
	rest, ending := run[:dot], run[dot+1:]
	if run == strings.ToUpper(run) {
		ending = fold(ending)
	}
	if slices.Contains(hostEndings, ending) {
		return len(run)
	}
	if slices.Contains(wordEndings, ending) && !isPlain(rest) && !strings.HasPrefix(text[len(run):], "_") {
		return len(run)
	}
	if ending != "" && runLength(ending, isLower) == len(ending) && !slices.Contains(fileEndings, ending) && (len(ending) <= maxShortRun || !isCommon(ending)) {
		if _, registered := publicsuffix.PublicSuffix("a." + ending); registered && !isPlain(rest) {
			return len(run)
		}
	}
	if dot = strings.LastIndexByte(rest, '.'); dot > 0 && slices.Contains(hostEndings, rest[dot+1:]) {
		return len(rest)
	}
	return 0
}
