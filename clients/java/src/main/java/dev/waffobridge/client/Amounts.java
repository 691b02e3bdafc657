package dev.waffobridge.client;

import java.math.BigDecimal;
import java.util.Optional;
import java.util.regex.Pattern;

/** Turns the decimal text of an amount into an exact number. */
public final class Amounts {
  // BigDecimal itself would also take signs, exponents and the digits of other scripts.
  private static final Pattern PLAIN_DECIMAL = Pattern.compile("[0-9]+(\\.[0-9]+)?");

  private Amounts() {}

  /**
   * Reads what an amount's getter returned, keeping every digit and the scale. The getter of an
   * absent amount returns "", which gives an empty result, never zero.
   *
   * @throws NumberFormatException if the text is not ASCII digits with an optional fraction; the
   *     bridge sends no such amount
   */
  public static Optional<BigDecimal> parse(String amount) {
    if (amount.isEmpty()) {
      return Optional.empty();
    }
    if (!PLAIN_DECIMAL.matcher(amount).matches()) {
      throw new NumberFormatException("not an amount: expected plain decimal text");
    }
    return Optional.of(new BigDecimal(amount));
  }
}
