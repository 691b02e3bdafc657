package waffobridge

import (
	"crypto/tls"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestNewRefusesUnsafeOrMalformedSettings(t *testing.T) {
	for _, c := range []struct {
		config  Config
		refusal string
	}{
		{Config{Token: "\ufeffsecret\r\n"}, ""},
		{Config{Address: "localhost:1", Token: "secret"}, ""},
		{Config{Address: "[::1]:1", Token: "secret"}, ""},
		{Config{Address: "bridge.invalid:1"}, ""},
		{Config{Address: "bridge.invalid:1", Token: "secret", TLS: &tls.Config{}}, ""},
		{Config{Address: "bridge.invalid:1", Token: "secret", AllowCleartextToken: true}, ""},
		{Config{Address: "bridge.invalid:1", Token: "secret"}, "clear text"},
		{Config{Address: "127.0.0.1.invalid:1", Token: "secret"}, "clear text"},
		{Config{Token: "secret\nmore"}, "printable"},
		{Config{Address: "http://localhost:1"}, "host:port"},
		{Config{Address: "localhost"}, "host:port"},
		{Config{HeartbeatTimeout: -1}, "negative"},
	} {
		_, err := New(c.config)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("New(%+v) = %v, want refusal %q", c.config, err, c.refusal)
		}
	}
}

func TestAmountIsExactAndAbsentIsNotZero(t *testing.T) {
	if amount, err := Amount(nil); amount != nil || err != nil {
		t.Errorf("Amount(nil) = %v, %v", amount, err)
	}
	file, err := os.ReadFile("../conformance/amounts.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases struct {
		Accepted map[string]string
		Refused  []string
	}
	if err := json.Unmarshal(file, &cases); err != nil {
		t.Fatal(err)
	}
	for text, want := range cases.Accepted {
		_, fraction, _ := strings.Cut(want, ".")
		if amount, err := Amount(&text); err != nil || amount.FloatString(len(fraction)) != want {
			t.Errorf("Amount(%q) = %v, %v", text, amount, err)
		}
	}
	// Here absent is nil, so empty text is one more mistake.
	for _, text := range append(cases.Refused, "") {
		if amount, err := Amount(&text); err == nil {
			t.Errorf("Amount(%q) = %v", text, amount)
		}
	}
}
