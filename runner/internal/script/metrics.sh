# Processes are listed by name. A command line can hold secrets, and reading that of a
# stuck process can block.
once pidstat.txt pidstat -h -u -r -w "$interval" "$intervals"
once iotop.txt pidstat -h -d "$interval" "$intervals"
once sar.txt sar -u ALL -P ALL -q -w -r -B -W -b -d -n DEV,EDEV "$interval" "$intervals"
sampled ps.txt ps -e -o pid,ppid,uid,stat,nlwp,pcpu,pmem,rss,vsz,etime,time,wchan:24,comm --sort=-rss
sampled free.txt free -m -w
sampled softirqs.txt cat /proc/softirqs
sampled interrupts.txt cat /proc/interrupts
finish
