export function toFahrenheit(celsius) {
  return (celsius * 9) / 5 - 32;
}

export function toKelvin(celsius) {
  return celsius + 273.15;
}
