package waffobridge

import (
	"crypto/tls"
	"math/big"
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
		{Config{Address: "bridge.invalid:1", Token: "secret", AllowPlaintextToken: true}, ""},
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
	for text, want := range map[string]*big.Rat{"0": {}, "0.10": big.NewRat(1, 10), "010": big.NewRat(10, 1)} {
		if amount, err := Amount(&text); err != nil || amount.Cmp(want) != 0 {
			t.Errorf("Amount(%q) = %v, %v", text, amount, err)
		}
	}
	for _, text := range []string{"", "1/3", "1e9", "0x10", "-1", "1.", "1\n"} {
		if amount, err := Amount(&text); err == nil {
			t.Errorf("Amount(%q) = %v", text, amount)
		}
	}
}
