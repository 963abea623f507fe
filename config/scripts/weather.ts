// The weather, for the model and as `/weather 上海`. The data is from Open-Meteo (open-meteo.com),
// which needs no key and is free for non-commercial use.
// A home town: "scripts": { "settings": { "weather": { "city": "上海" } } }

export const permissions: Permissions = {
  net: ["geocoding-api.open-meteo.com", "api.open-meteo.com"],
};

export const settings = {
  city: { type: "string", description: "默认城市 / The town to use if none is named" },
};

/** The highest WMO weather code of each kind of sky. */
const SKIES: [number, string][] = [
  [0, "☀️ 晴"],
  [2, "⛅ 多云"],
  [3, "☁️ 阴"],
  [48, "🌫 雾"],
  [67, "🌧 雨"],
  [77, "🌨 雪"],
  [82, "🌦 阵雨"],
  [86, "🌨 阵雪"],
  [99, "⛈ 雷雨"],
];

const CITY_POPULATION = 100_000;

async function get(address: string, query: Record<string, unknown>): Promise<any> {
  const response = await fetch(`${address}?${new URLSearchParams(query)}`);
  if (!response.ok) throw new Error(`Open-Meteo answered ${response.status}`);
  return response.json();
}

interface Place {
  name: string;
  latitude: number;
  longitude: number;
  population?: number;
  /** The province or state. */
  admin1?: string;
  country?: string;
}

async function search(name: string, count: number): Promise<Place[]> {
  const query = { name, count, language: "zh" };
  return (await get("https://geocoding-api.open-meteo.com/v1/search", query)).results ?? [];
}

/** The largest place of that name. */
async function find(name: string): Promise<Place | undefined> {
  // In other alphabets the first hit is the largest, and later ones may only start with the name.
  if (!/^\p{Script=Han}/u.test(name)) return (await search(name, 1))[0];
  // Two characters must match exactly: 北京 finds only villages, because the capital is 北京市.
  const endings = /..[市县区]$/u.test(name) ? [""] : ["", "市", "县", "区"];
  const places: Place[] = [];
  // A script may make only so many requests, so the search ends at the first city.
  for (const ending of endings) {
    places.push(...(await search(name + ending, 10)));
    if (places.some((place) => (place.population ?? 0) >= CITY_POPULATION)) break;
  }
  return places.sort((a, b) => (b.population ?? 0) - (a.population ?? 0))[0];
}

function label({ name, admin1, country }: Place): string {
  const region = [admin1, country].find((it) => it && it !== name && it !== `${name}市`);
  return region ? `${name}（${region}）` : name;
}

async function report(asked?: string): Promise<string> {
  const name = asked || vicky.config.city;
  if (!name) return "/weather 城市";
  const place = await find(name);
  if (!place) return "没有找到这个城市，试试拼音或英文名。";

  const { current, daily } = await get("https://api.open-meteo.com/v1/forecast", {
    latitude: place.latitude,
    longitude: place.longitude,
    current: "temperature_2m,weather_code",
    daily: "temperature_2m_min,temperature_2m_max",
    timezone: "auto",
    forecast_days: 1,
  });
  const sky = SKIES.find(([highest]) => current.weather_code <= highest)?.[1] ?? "";
  const range = `${daily.temperature_2m_min[0]}～${daily.temperature_2m_max[0]}°C`;
  return `${label(place)} ${sky} ${current.temperature_2m}°C，今天 ${range}（Open-Meteo）`;
}

vicky.tool({
  name: "weather",
  description: "Give today's weather in a city.",
  parameters: { type: "object", properties: { city: { type: "string" } } },
  execute: (_ctx, args) => report(args.city),
});

vicky.command({
  name: "weather",
  aliases: ["天气"],
  description: "天气 / The weather: /weather 上海",
  execute: (_ctx, text) => report(text),
});
