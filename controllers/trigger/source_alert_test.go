package trigger

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/controllers/trigger/internal/webhook"
)

func TestWhichNodeAnAlertIsFor(t *testing.T) {
	n := newNight(t, 3, "when: [{alert: {names: [Slow], nodeLabel: node}}, {alert: {names: [Slow], nodeLabel: instance}}]")
	for i, addresses := range [][]string{{"192.0.2.1", "2001:db8::1", "n0.example.test", "192.0.2.9"}, {"192.0.2.9", "n2", ""}, nil} {
		for _, address := range addresses {
			n.all[i].Status.Addresses = append(n.all[i].Status.Addresses, corev1.NodeAddress{Address: address})
		}
	}
	for instance, want := range map[string]string{
		"n0": "n0", "N0:9100": "n0", "192.0.2.1": "n0", "192.0.2.1:10250": "n0", "n0.example.test.:9100": "n0",
		"2001:DB8:0::1": "n0", "[2001:db8::1]": "n0", "[2001:db8::1]:9100": "n0",
		"n2": "n2", "192.0.2.9": "", "192.0.2.7": "", "": "", ":9100": "",
	} {
		symptoms, strays := symptomsOf(n.observation, []webhook.Alert{{Labels: map[string]string{"alertname": "Slow", "instance": instance}}})
		var got string
		for _, s := range symptoms {
			got += s.node
		}
		n.Expect(got).To(Equal(want), instance)
		if want == "" {
			n.Expect(strays).To(HaveLen(1), instance)
		} else {
			n.Expect(strays).To(BeEmpty(), instance)
		}
	}
}
