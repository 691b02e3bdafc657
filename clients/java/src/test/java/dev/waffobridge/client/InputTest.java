package dev.waffobridge.client;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import com.google.protobuf.util.JsonFormat;
import dev.waffobridge.bridge.v1.Start;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Options and amounts. Nothing here connects. */
final class InputTest {
  private static Value amountCases(String name) throws IOException {
    Struct.Builder cases = Struct.newBuilder();
    JsonFormat.parser().merge(Files.readString(Path.of("../conformance/amounts.json")), cases);
    return cases.getFieldsOrThrow(name);
  }

  @Test
  void amountsKeepEveryDigitAndAbsentIsNotZero() throws IOException {
    for (var accepted : amountCases("accepted").getStructValue().getFieldsMap().entrySet()) {
      assertEquals(
          accepted.getValue().getStringValue(),
          Amounts.parse(accepted.getKey()).orElseThrow().toPlainString());
    }
    assertEquals(Optional.empty(), Amounts.parse(""));
  }

  @Test
  void otherTextIsNotAnAmount() throws IOException {
    for (Value refused : amountCases("refused").getListValue().getValuesList()) {
      String text = refused.getStringValue();
      assertThrows(NumberFormatException.class, () -> Amounts.parse(text), text);
    }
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
  void aPemFileMayHaveAByteOrderMarkButMustHoldTheRightBlock(@TempDir Path folder)
      throws Exception {
    String pem =
        "\uFEFF-----BEGIN CERTIFICATE-----\r\n"
            + Base64.getMimeEncoder().encodeToString(anyTrustedCertificate())
            + "\r\n-----END CERTIFICATE-----\r\n";
    Path file = Files.writeString(folder.resolve("roots.pem"), pem);
    var builder = BridgeClient.builder("localhost:1").tlsRoots(file);
    assertDoesNotThrow(builder.build()::openChannel).shutdownNow();

    var error = assertThrows(IllegalArgumentException.class, () -> builder.tlsIdentity(file, file));
    assertEquals(file + " has no line -----BEGIN PRIVATE KEY-----", error.getMessage());
  }

  private static byte[] anyTrustedCertificate() throws Exception {
    var roots = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    roots.init((KeyStore) null);
    return ((X509TrustManager) roots.getTrustManagers()[0]).getAcceptedIssuers()[0].getEncoded();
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
