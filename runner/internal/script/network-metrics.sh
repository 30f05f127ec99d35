# The two that are left out are keys.
settings() { sysctl -a -r '^net\.' | grep -v -e stable_secret -e tcp_fastopen_key; }

# The table itself can have millions of entries, so this takes only its counters.
connection_tracking() {
	if [[ ! -e /proc/sys/net/netfilter/nf_conntrack_count ]]; then
		echo 'The kernel does not track connections.'
		return
	fi
	sysctl net.netfilter.nf_conntrack_count net.netfilter.nf_conntrack_max || return
	# Kernels offer the rest through netlink, through /proc, or not at all.
	conntrack -S 2>/dev/null || cat /proc/net/stat/nf_conntrack 2>/dev/null || true
}

sockets() { ss --summary && ss --tcp --udp --all --numeric --options --memory --info; }

once sysctl.txt settings
once addresses.txt ip -details address show
once routes.txt ip route show table all
sampled conntrack.txt connection_tracking
sampled neighbours.txt ip -statistics neighbour show
sampled qdiscs.txt tc -statistics qdisc show
sampled nstat.txt nstat --ignore --noupdate --zeros
sampled ss.txt sockets
sampled softnet.txt cat /proc/net/softnet_stat
sampled sockstat.txt cat /proc/net/sockstat*
sampled interrupts.txt cat /proc/interrupts
sampled devices.txt ip -statistics -statistics link show
finish
