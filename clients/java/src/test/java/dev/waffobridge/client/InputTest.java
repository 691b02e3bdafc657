package dev.waffobridge.client;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.waffobridge.bridge.v1.Start;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/** Options and amounts. Nothing here connects. */
final class InputTest {
  @Test
  void amountsKeepEveryDigitAndAbsentIsNotZero() {
    for (String text : List.of("0", "0.00", "123456789012345.12345678")) {
      assertEquals(text, Amounts.parse(text).orElseThrow().toPlainString());
    }
    assertEquals(Optional.empty(), Amounts.parse(""));
  }

  @Test
  void aTokenLeavesTheMachineOnlyOverTlsOrByChoice() {
    for (String remote : List.of("bridge.invalid:1", "127.0.0.1.invalid:1", "192.0.2.1:1")) {
      var error =
          assertThrows(
              IllegalArgumentException.class, BridgeClient.builder(remote).token("t")::build);
      assertTrue(error.getMessage().contains("clear text"));
      assertDoesNotThrow(BridgeClient.builder(remote).token("t").tls()::build);
      assertDoesNotThrow(BridgeClient.builder(remote).token("t").allowCleartextToken()::build);
    }
    for (String local : List.of("localhost:1", "127.0.0.2:1", "[::1]:1")) {
      assertDoesNotThrow(BridgeClient.builder(local).token("t")::build);
    }
  }

  @Test
  void aTokenMayComeFromAFileButABadOneIsRefusedUnshown() {
    var builder = BridgeClient.builder("localhost:1");
    assertDoesNotThrow(() -> builder.token("\uFEFFsecret\r\n"));
    var error = assertThrows(IllegalArgumentException.class, () -> builder.token("secret\nmore"));
    assertFalse(error.getMessage().contains("secret"));
  }

  @Test
  void anAddressNeedsAHostAndAPort() {
    for (String address : List.of("", "localhost", ":1", "http://localhost:1", "localhost:99999")) {
      assertThrows(IllegalArgumentException.class, () -> BridgeClient.builder(address), address);
    }
  }

  @Test
  void aSubscriptionNeedsAStart() {
    var client = BridgeClient.builder("localhost:1").build();
    assertThrows(
        IllegalArgumentException.class, () -> client.subscribe(Start.getDefaultInstance()));
  }
}
