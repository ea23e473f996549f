/* A PID controller whose sensor or actuator is on the bus. The value is a message's third and fourth
   byte, after the bus's PID_HEADER. */

enum { SETPOINT = 512, MOST_DRIVE = 1023, MOST_SUM = 8000 };
/* In 256ths. */
enum { PROPORTIONAL = 410, INTEGRAL = 23, DERIVATIVE = 150 };

struct pid {
  int16_t sum, last_error;
};

static int32_t clamp(int32_t value, int16_t least, int16_t most) {
  return value < least ? least : value > most ? most : value;
}

static uint16_t pid_step(struct pid *pid, uint16_t measured) {
  int16_t error = SETPOINT - (int16_t)(measured & 1023), change = error - pid->last_error;
  pid->last_error = error;
  pid->sum = clamp(pid->sum + error, -MOST_SUM, MOST_SUM);
  int32_t drive = (int32_t)PROPORTIONAL * error + (int32_t)INTEGRAL * pid->sum + (int32_t)DERIVATIVE * change;
  return clamp(MOST_DRIVE / 2 + (drive >> 8), 0, MOST_DRIVE);
}

#ifdef SEND
/* The ADC runs freely on channel 0. */
static void application_open(void) {
  ADMUX = _BV(REFS0);
  ADCSRA = _BV(ADEN) | _BV(ADSC) | _BV(ADATE) | 7;
}

static void application(void) {
  struct pid pid = {0};
  struct message message = {.length = 4, .bytes = {PID_HEADER >> 8, PID_HEADER & 255}};
  for (;;) {
    uint16_t drive = pid_step(&pid, ADC);
    message.bytes[2] = drive >> 8;
    message.bytes[3] = drive;
    put(&message);
  }
}
#else
/* 10-bit PWM on PB2. */
static void application_open(void) {
  DDRB |= _BV(PB2);
  TCCR1A = _BV(COM1B1) | _BV(WGM11) | _BV(WGM10);
  TCCR1B = _BV(WGM12) | _BV(CS10);
}

static void application(void) {
  struct pid pid = {0};
  for (;;) {
    struct message message;
    get(&message);
    if (message.length >= 4)
      OCR1B = pid_step(&pid, (uint16_t)message.bytes[2] << 8 | message.bytes[3]);
  }
}
#endif
