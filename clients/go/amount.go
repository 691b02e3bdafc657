// Exact arithmetic on money.

package waffobridge

import (
	"errors"
	"math/big"
	"regexp"
)

var plainDecimal = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

// Amount reads an amount field exactly. An absent amount gives nil, so pass the field itself
// (payment.OrderAmount) and not its getter. Text that is not a plain decimal is an error.
func Amount(field *string) (*big.Rat, error) {
	if field == nil {
		return nil, nil
	}
	// SetString alone would also take fractions, exponents and other bases.
	if plainDecimal.MatchString(*field) {
		if amount, ok := new(big.Rat).SetString(*field); ok {
			return amount, nil
		}
	}
	return nil, errors.New("waffobridge: the amount is not a plain decimal")
}
