package dev.waffobridge.client;

import java.math.BigDecimal;
import java.util.Optional;

/** Turns the decimal text of an amount into an exact number. */
public final class Amounts {
  private Amounts() {}

  /**
   * Reads what an amount's getter returned, keeping every digit and the scale. The getter of an
   * absent amount returns "", which gives an empty result, never zero.
   *
   * @throws NumberFormatException if the text is not a number; the bridge sends no such amount
   */
  public static Optional<BigDecimal> parse(String amount) {
    return amount.isEmpty() ? Optional.empty() : Optional.of(new BigDecimal(amount));
  }
}
