#include <EEPROM.h>
#include <SoftwareSerial.h>
#include <Wire.h>
#ifdef __clang__
#include <takt.h>
#else
#define TAKT_SINGLE_PATH
#endif

SoftwareSerial other(2, 3);
String greeting = "Hello";

TAKT_SINGLE_PATH int limited(int value) { return value > 700 ? 700 : value; }

void setup() {
  Serial.begin(115200);
  Wire.begin();
  other.begin(9600);
  EEPROM.update(3, 77);
  Serial.println(louder(greeting) + ' ' + greeting + F(" from flash"));
  Serial.println(limited(EEPROM.read(3) * 10) / 3.0, 3);
}

String louder(String text) {
  text += ", a good deal longer";
  text.toUpperCase();
  return text;
}

void loop() {
  if (Serial.available())
    Serial.println(Serial.read() + millis() / 10000, HEX);
}
